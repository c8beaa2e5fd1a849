"""The commands of docs/exporters.md print what it shows."""

import re
import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[3]


def without_figures(text):
    """NumPy's last digits depend on the processor."""
    return re.sub(r"at \[\d\], the program has .*", "", text)


def test_the_walkthrough(tmp_path):
    folder = shutil.copytree(ROOT / "examples/norm", tmp_path / "norm")
    blocks = re.findall(
        r"^```(\w+)\n(.*?)^```", (ROOT / "docs/exporters.md").read_text(), re.MULTILINE | re.DOTALL
    )
    shown = 0
    for (kind, commands), (next_kind, wanted) in zip(blocks, [*blocks[1:], ("", "")], strict=True):
        if kind == "sh":
            script = commands.replace("cd examples/norm", "")
            done = subprocess.run(
                ["sh", "-ec", script], cwd=folder, capture_output=True, text=True, check=False
            )
            assert done.returncode == (next_kind == "text"), done.stderr
            if next_kind in ("text", "mlir"):
                found = done.stderr if next_kind == "text" else (folder / "small.mlir").read_text()
                assert without_figures(found) == without_figures(wanted)
                shown += 1
    assert shown == 3
