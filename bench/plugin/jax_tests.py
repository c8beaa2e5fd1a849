"""Runs JAX's own tests on downhaul, and says how many it passes of those that the CPU backend does.

Both have as many devices as a file asks for, or one with --one-device. The CPU backend runs only
the tests that downhaul does not pass. Each outcome is appended to a log as it happens. A second
run goes on from there, and a test that takes the process with it counts as crashed. Needs pytest,
absl-py, hypothesis, mpmath and flatbuffers.
"""

import argparse
import faulthandler
import json
import os
import subprocess
import sys
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import pytest

LEAST_SHARE = 0.99
SECONDS_PER_TEST = 600
Records = dict[str, dict[str, Any]]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tests", type=Path, help="the tests folder of JAX's repository")
    parser.add_argument("logs", type=Path, help="a folder for the outcomes")
    parser.add_argument("--files", nargs="+", help="names without _test.py [default: all]")
    parser.add_argument("--jobs", type=int, default=1, help="files to run at once")
    parser.add_argument("--retry", action="store_true", help="run again those that fell short")
    parser.add_argument("--one-device", action="store_true")
    parser.add_argument("--worker", choices=["downhaul", "cpu"], help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.worker:
        return work(options)
    files = [
        *sorted(options.tests.glob("*_test.py")),
        *sorted(options.tests.glob("pallas/*_test.py")),
    ]
    names = [str(file.relative_to(options.tests)).removesuffix("_test.py") for file in files]
    with ThreadPoolExecutor(options.jobs) as jobs:
        counts = list(jobs.map(lambda name: compare(name, options), options.files or names))
    passed, short = map(sum, zip(*counts, strict=True))
    print(f"{passed} of {passed + short} pass: {passed / (passed + short):.2%}")
    return passed < LEAST_SHARE * (passed + short)


def compare(name: str, options: argparse.Namespace) -> tuple[int, int]:
    """The tests of a file that downhaul passes, and those that only the CPU backend does."""
    logs = [log_of(options.logs, name, backend) for backend in ("downhaul", "cpu")]
    if options.retry and (again := shortfall(*map(read, logs))):
        kept = [record for test, record in read(logs[0]).items() if test not in again]
        logs[0].write_text("".join(json.dumps(record) + "\n" for record in kept))
        logs[0].with_suffix(".done").unlink(missing_ok=True)
    ours = run(name, "downhaul", options)
    passed = sum(record["outcome"] == "passed" for record in ours.values())
    short = shortfall(ours, run(name, "cpu", options) if passed < len(ours) else {})
    print(f"{name}: {passed} pass", *(f"  {ours[it]['outcome']}: {it}" for it in short), sep="\n")
    sys.stdout.flush()
    return passed, len(short)


def shortfall(ours: Records, theirs: Records) -> list[str]:
    passing = [test for test, record in theirs.items() if record["outcome"] == "passed"]
    return [test for test in passing if test in ours and ours[test]["outcome"] != "passed"]


def run(name: str, backend: str, options: argparse.Namespace) -> Records:
    log = log_of(options.logs, name, backend)
    log.parent.mkdir(parents=True, exist_ok=True)
    command = [sys.executable, __file__, options.tests, options.logs, "--worker", backend]
    command += ["--files", name, *["--one-device"] * options.one_device]
    variables = {**os.environ, "JAX_PLATFORMS": backend, "JAX_NUM_GENERATED_CASES": "2"}
    while not log.with_suffix(".done").exists():
        known = len(read(log))
        with log.with_suffix(".txt").open("a") as output:
            done = subprocess.run(command, env=variables, stdout=output, stderr=output, check=False)
        if done.returncode in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED):
            log.with_suffix(".done").touch()
        elif len(read(log)) == known:
            print(f"{name}: pytest could not run; see {log.with_suffix('.txt')}")
            break
    return read(log)


def work(options: argparse.Namespace) -> int:
    from jax._src import test_util

    if options.one_device:
        test_util.request_cpu_devices = lambda _: None
    (name,) = options.files
    ours = read(log_of(options.logs, name, "downhaul"))
    passed = {test for test, record in ours.items() if record["outcome"] == "passed"}
    log = log_of(options.logs, name, options.worker)
    arguments = ["-q", "--tb=short", "-p", "no:cacheprovider", "--assert=plain"]
    recorder = Recorder(log, passed | set(read(log)))
    return pytest.main([*arguments, str(options.tests / f"{name}_test.py")], [recorder])


def log_of(logs: Path, name: str, backend: str) -> Path:
    return logs / backend / f"{name}.jsonl"


def read(log: Path) -> Records:
    """The last record of each test."""
    lines = log.read_text().splitlines() if log.exists() else []
    return {record["test"]: record for record in map(json.loads, lines)}


class Recorder:
    """A pytest plugin that leaves out some tests, and adds the others to a log."""

    def __init__(self, log: Path, left_out: set[str]) -> None:
        self.log, self.left_out = log, left_out
        self.record: dict[str, Any] = {}
        self.errors = os.dup(sys.stderr.fileno())

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        items[:] = [item for item in items if item.nodeid not in self.left_out]

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        self.append({"test": item.nodeid, "outcome": "crashed"})
        self.record = {"test": item.nodeid, "outcome": "passed"}
        faulthandler.dump_traceback_later(SECONDS_PER_TEST, exit=True, file=self.errors)
        result = yield
        faulthandler.cancel_dump_traceback_later()
        self.append(self.record)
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
