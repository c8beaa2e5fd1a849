"""Times `downhaul lsp` from a keystroke to each answer, in one function of 50,000 lines.

Usage: editor.py DOWNHAUL
"""

import json
import statistics
import subprocess
import sys
import time
from typing import Any

LINES, KEYSTROKES = 50_000, 10
FILE = {"uri": "file:///long.mlir"}
TYPE = "tensor<16x128x128xf32>"


def program() -> str:
    lines = [f"func.func @main(%0: {TYPE}) -> {TYPE} {{"]
    for at in range(1, LINES):
        ops = [
            f"add %{at - 1}, %0 : {TYPE}",
            f"transpose %{at - 1}, dims = [0, 2, 1] : ({TYPE}) -> {TYPE}",
            f"dot_general %{at - 1}, %0, batching_dims = [0] x [0], contracting_dims = [2] x [1]"
            + f" : ({TYPE}, {TYPE}) -> {TYPE}",
        ]
        lines.append(f'  %{at} = stablehlo.{ops[at % 3]} loc("model.py":{at}:4)')
    return "\n".join([*lines, f"  return %{LINES - 1} : {TYPE}", "}"])


class Server:
    def __init__(self, binary: str) -> None:
        process = subprocess.Popen([binary, "lsp"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert process.stdin and process.stdout
        self.input, self.output = process.stdin, process.stdout

    def send(self, method: str, params: object, **more: int) -> None:
        body = json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **more}).encode()
        self.input.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.input.flush()

    def receive(self) -> Any:
        length = int(self.output.readline().split()[1])
        self.output.readline()
        return json.loads(self.output.read(length))


def main() -> None:
    server, line = Server(sys.argv[1]), LINES // 2
    server.send("initialize", {"capabilities": {}}, id=0)
    server.receive()
    server.send("textDocument/didOpen", {"textDocument": {**FILE, "text": program()}})
    assert server.receive()["params"]["diagnostics"] == []

    def span(start: int, end: int) -> dict[str, Any]:
        return {
            "start": {"line": line, "character": start},
            "end": {"line": line, "character": end},
        }

    query = {"textDocument": FILE, "position": span(32, 32)["end"], "range": span(0, 0)}
    for method in (
        "",
        "hover",
        "definition",
        "references",
        "documentSymbol",
        "completion",
        "codeAction",
    ):
        times = []
        # A letter in the op's name breaks it, and the next keystroke mends it.
        for range_, text in [(span(22, 22), "x"), (span(22, 23), "")] * (KEYSTROKES // 2):
            start, changes = time.perf_counter(), [{"range": range_, "text": text}]
            server.send("textDocument/didChange", {"textDocument": FILE, "contentChanges": changes})
            if method:
                server.send(f"textDocument/{method}", query, id=1)
            answers = [server.receive() for _ in range(1 + bool(method))]
            times.append(1000 * (time.perf_counter() - start))
            assert not any("error" in answer for answer in answers), answers
        median, name = statistics.median(times), method or "diagnostics"
        print(f"{name:15} median {median:4.0f} ms, worst {max(times):4.0f} ms")
    server.send("shutdown", None, id=2)
    server.receive()
    server.send("exit", None)


if __name__ == "__main__":
    main()
