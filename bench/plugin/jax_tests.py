"""Runs JAX's own tests on downhaul, and says how many pass.

Each outcome is appended to a log as it happens. A second run goes on from there, and a test that
takes the process with it counts as crashed. Needs pytest, absl-py and hypothesis.
"""

import argparse
import collections
import faulthandler
import json
import os
import subprocess
import sys
import zlib
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

FILES = ["lax", "lax_numpy", "lax_numpy_indexing", "lax_control_flow", "lax_autodiff"]
LEAST_SHARE = 0.97
SECONDS_PER_TEST = 600


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tests", type=Path, help="the tests folder of JAX's repository")
    parser.add_argument("logs", type=Path, help="a folder for the outcomes")
    parser.add_argument("--files", nargs="+", default=FILES, help="names without _test.py")
    parser.add_argument("--every", type=int, default=1, help="run only every nth test")
    parser.add_argument("--retry", action="store_true", help="run again those that did not pass")
    parser.add_argument("--worker", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    options.logs.mkdir(parents=True, exist_ok=True)
    if options.worker:
        (name,) = options.files
        recorder = Recorder(options.logs / f"{name}.jsonl", options.every)
        arguments = ["-q", "--tb=short", "-p", "no:cacheprovider", "--assert=plain"]
        return pytest.main([*arguments, str(options.tests / f"{name}_test.py")], [recorder])
    verdicts = [run_file(name, options) for name in options.files]
    return 0 if all(verdicts) else 1


def run_file(name: str, options: argparse.Namespace) -> bool:
    log = options.logs / f"{name}.jsonl"
    if options.retry:
        kept = [it for it in read(log).values() if it["outcome"] in ("passed", "skipped")]
        log.write_text("".join(json.dumps(record) + "\n" for record in kept))
    command = [sys.executable, __file__, options.tests, options.logs, "--worker"]
    command += ["--files", name, "--every", str(options.every)]
    variables = {**os.environ, "JAX_PLATFORMS": "downhaul,cpu", "JAX_NUM_GENERATED_CASES": "2"}
    endings = (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED)
    while True:
        known = len(read(log))
        with log.with_suffix(".txt").open("a") as output:
            done = subprocess.run(command, env=variables, stdout=output, stderr=output, check=False)
        if done.returncode in endings:
            break
        if len(read(log)) == known:
            sys.exit(f"{name}: pytest could not run; see {log.with_suffix('.txt')}")
    records = read(log).values()
    counts = collections.Counter(record["outcome"] for record in records)
    runs = sum(record.get("runs", 0) for record in records)
    share = counts["passed"] / max(1, len(records) - counts["skipped"])
    print(f"{name}: {share:.2%} pass, {dict(counts)}; downhaul ran {runs} programs", flush=True)
    return share >= LEAST_SHARE and runs > 0 and not counts["crashed"]


def read(log: Path) -> dict[str, dict[str, Any]]:
    """The last record of each test."""
    lines = log.read_text().splitlines() if log.exists() else []
    return {record["test"]: record for record in map(json.loads, lines)}


class Recorder:
    """A pytest plugin that leaves out the tests in the log, and adds the others to it."""

    def __init__(self, log: Path, every: int) -> None:
        self.log, self.every = log, every
        self.record: dict[str, Any] = {}
        self.errors = os.dup(sys.stderr.fileno())

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        known = read(self.log)
        items[:] = [item for item in items[:: self.every] if item.nodeid not in known]
        # In this order, a run that is cut short is a fair sample.
        items.sort(key=lambda item: zlib.crc32(item.nodeid.encode()))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        import downhaul

        self.append({"test": item.nodeid, "outcome": "crashed"})
        self.record = {"test": item.nodeid, "outcome": "passed"}
        runs = downhaul.statistics().runs
        faulthandler.dump_traceback_later(SECONDS_PER_TEST, exit=True, file=self.errors)
        result = yield
        faulthandler.cancel_dump_traceback_later()
        self.append({**self.record, "runs": downhaul.statistics().runs - runs})
        return result

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        # Failures are in the log, so the status only has to tell whether the run was cut short.
        if session.exitstatus == pytest.ExitCode.TESTS_FAILED:
            session.exitstatus = pytest.ExitCode.OK

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if not report.passed and self.record["outcome"] != "failed":
            self.record.update(outcome=report.outcome, detail=report.longreprtext[-3000:])

    def append(self, record: dict[str, Any]) -> None:
        with self.log.open("a") as file:
            print(json.dumps(record), file=file)


if __name__ == "__main__":
    sys.exit(main())
