#!/usr/bin/env python3
"""Compares the verdicts of `downhaul check` and of jaxlib on randomly edited ops.

Every disagreement must be listed in disagreements.toml, with the reason why downhaul is right.
"""

from __future__ import annotations

import argparse
import json
import random
import re
import subprocess
import sys
import tempfile
import tomllib
from collections import Counter
from pathlib import Path

import mutants
import upstream

KNOWN = tomllib.loads(Path(__file__).with_name("disagreements.toml").read_text())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", help="the downhaul command")
    parser.add_argument("--count", type=int, default=10_000, help="how many distinct mutants")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    cases = generate(options.count, random.Random(options.seed))
    programs = [case.program() for case in cases]
    tally: Counter[str] = Counter()
    unexplained: dict[str, str] = {}
    verdicts = zip(cases, check(options.binary, programs), upstream.verdicts(programs), strict=True)
    for case, ours, theirs in verdicts:
        outcome = classify(case.op, ours, theirs)
        if outcome is None:
            outcome = "unexplained"
            kind = ours[0] if ours else f"{case.op}: {re.sub(r'[-0-9]+', 'N', theirs)[:60]}"
            unexplained.setdefault(kind, f"{case.body}\n  {ours[1] if ours else theirs}")
        tally[outcome] += 1
    for kind, example in sorted(unexplained.items()):
        print(f"{kind}\n  {example}")
    for outcome, count in tally.most_common():
        print(f"{count:6} {outcome}")
    return 1 if unexplained else 0


def generate(count: int, rng: random.Random) -> list[mutants.Example]:
    """Distinct mutants of the examples that this release of jaxlib knows."""
    shared = list(mutants.examples())
    errors = list(upstream.verdicts([group[0].program() for group in shared]))
    seeds = [group for group, error in zip(shared, errors, strict=True) if not error]
    made: dict[mutants.Example, None] = {}
    while len(made) < count:
        made[mutants.mutate(rng.choice(rng.choice(seeds)), rng)] = None
    return list(made)


def check(binary: str, programs: list[str]) -> list[tuple[str, str] | None]:
    """For each program, the code and the message of its first error."""
    with tempfile.TemporaryDirectory() as directory:
        names = [f"{index}.mlir" for index in range(len(programs))]
        for name, program in zip(names, programs, strict=True):
            Path(directory, name).write_text(program)
        command = [str(Path(binary).resolve()), "check", "--format", "json", *names]
        run = subprocess.run(command, cwd=directory, stdout=subprocess.PIPE, check=False)
    if run.returncode not in (0, 1):
        sys.exit(f"downhaul check ended with status {run.returncode}")
    errors = (it for it in json.loads(run.stdout)["diagnostics"][::-1] if it["severity"] == "error")
    first = {error["file"]: (error["code"], error["message"]) for error in errors}
    return [first.get(name) for name in names]


def classify(op: str, ours: tuple[str, str] | None, theirs: str) -> str | None:
    """What kind of agreement or known disagreement this is."""
    if theirs == upstream.CRASHED:
        return "jaxlib crashes"
    if bool(ours) == bool(theirs):
        return "both refuse" if ours else "both accept"
    side, subject = ("stricter", ": ".join(ours)) if ours else ("laxer", f"{op}: {theirs}")
    for known in KNOWN.get(side, []):
        if any(re.match(pattern, subject) for pattern in known["matches"]):
            return f"{side}: {known['reason']}"
    return None


if __name__ == "__main__":
    sys.exit(main())
