#!/usr/bin/env python3
"""Prints the tokens a second of SmolLM2-135M on downhaul and, from a GGUF file, on llama.cpp."""

import argparse
import json
import statistics
import subprocess
import time
from pathlib import Path

import numpy as np
from published.engines import ENGINES, Model
from published.jobs import Decoder

PROMPT, ANSWER, TURNS = 128, 64, 5


def ours(model: Model, calls: int, each: int) -> float:
    decoder, start = Decoder(model, heads=3), time.perf_counter()
    for tokens in np.arange(calls * each).reshape(calls, each):
        decoder.read(tokens)
    return decoder.length / (time.perf_counter() - start)


def theirs(gguf: Path, threads: int) -> list[float]:
    options = {"-m": gguf, "-p": PROMPT, "-n": ANSWER, "-t": threads, "-r": 1, "-o": "json"}
    words = (str(word) for pair in options.items() for word in pair)
    report = subprocess.check_output(["llama-bench", *words], stderr=subprocess.DEVNULL)
    return [test["avg_ts"] for test in json.loads(report)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("onnx", type=Path)
    parser.add_argument("gguf", type=Path)
    parser.add_argument("--threads", type=int, default=2)
    args = parser.parse_args()
    model = ENGINES["downhaul"](args.onnx, args.threads)
    turns = [
        [ours(model, 1, PROMPT), ours(model, ANSWER, 1), *theirs(args.gguf, args.threads)]
        for _ in range(TURNS)
    ]
    rates = [statistics.median(column) for column in zip(*turns, strict=True)]
    print("| Tokens a second | downhaul | llama.cpp | Ratio |\n|---|---:|---:|---:|")
    titles = f"a prompt of {PROMPT}", f"an answer of {ANSWER}"
    for title, own, other in zip(titles, rates[:2], rates[2:], strict=True):
        print(f"| {title} | {own:.0f} | {other:.0f} | {own / other:.2f} |")


if __name__ == "__main__":
    main()
