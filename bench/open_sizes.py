#!/usr/bin/env python3
"""Times an ONNX model compiled for any sizes against the same model compiled for exact ones.

Both run in this process, in turns, and must agree first. Exit status: 0 if they do, else 1.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import downhaul
import numpy as np

Feeds = dict[str, np.ndarray]
LEAST_PAIRS = 15


def feeds_for(session: downhaul.InferenceSession, tokens: int, cached: int) -> Feeds:
    """One text. Inputs of floats are a decoder's caches, which its later outputs fill."""
    rng, feeds = np.random.default_rng(0), {}
    caches = [value for value in session.get_inputs() if "float" in value.type]
    seen = cached if caches else 0
    filled = session.run(None, feeds_for(session, seen, 0))[1:] if seen else []
    for value in session.get_inputs():
        if value in caches:
            empty = [1, *(size if isinstance(size, int) else 0 for size in value.shape[1:])]
            feeds[value.name] = filled.pop(0) if seen else np.zeros(empty, np.float32)
        elif "mask" in value.name:
            feeds[value.name] = np.ones((1, seen + tokens), np.int64)
        elif "position" in value.name:
            feeds[value.name] = np.arange(seen, seen + tokens)[None]
        else:
            feeds[value.name] = rng.integers(2 if "type" in value.name else 3000, size=(1, tokens))
    return feeds


def compiled(model: Path, out: Path, threads: int, *more: str) -> downhaul.InferenceSession:
    command = [sys.executable, "-m", "downhaul", "compile", str(model), "-o", str(out), *more]
    subprocess.run(command, check=True)
    return downhaul.InferenceSession(out, threads=threads)


def seconds(session: downhaul.InferenceSession, feeds: Feeds) -> float:
    """Of the second of two runs, which finds the caches as the session itself leaves them."""
    session.run(None, feeds)
    start = time.perf_counter()
    session.run(None, feeds)
    return time.perf_counter() - start


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path, nargs="+", help="text models, as .onnx files")
    parser.add_argument("--tokens", type=int, nargs="+", default=[1, 17, 128])
    parser.add_argument("--cached", type=int, default=64, help="tokens in a decoder's cache")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--seconds", type=float, default=5, help="for each row, at least")
    args = parser.parse_args()
    print("| Model | Tokens | Open, ms | Exact, ms | Open / exact |\n|---|---:|---:|---:|---:|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for model in args.models:
            any_size = compiled(model, folder / "open.dhl", args.threads)
            for tokens in args.tokens:
                feeds, inputs = feeds_for(any_size, tokens, args.cached), folder / "inputs.npz"
                np.savez(inputs, allow_pickle=False, **feeds)
                exact = compiled(model, folder / "exact.dhl", args.threads, "--inputs", str(inputs))
                found, wanted = (each.run(None, feeds)[0] for each in (any_size, exact))
                if not np.linalg.norm(found - wanted) <= 1e-5 * np.linalg.norm(wanted):
                    print(f"{model}: the results for {tokens} tokens differ", file=sys.stderr)
                    return 1
                pairs: list[tuple[float, float]] = []
                deadline = time.monotonic() + args.seconds
                while len(pairs) < LEAST_PAIRS or time.monotonic() < deadline:
                    pairs.append((seconds(any_size, feeds), seconds(exact, feeds)))
                left, right = (1e3 * statistics.median(side) for side in zip(*pairs, strict=True))
                ratio = statistics.median(one / other for one, other in pairs)
                print(
                    f"| `{model.parent.name}` | {tokens} | {left:.3g} | {right:.3g} | {ratio:.2f} |"
                )
    return 0


if __name__ == "__main__":
    sys.exit(main())
