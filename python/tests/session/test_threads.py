"""Runs beside other threads and processes, and runs that are stopped."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import downhaul
import numpy as np
import pytest

Script = Callable[[str], str]


def test_many_threads_run_one_session_on_different_sizes(affine: Path) -> None:
    session = downhaul.InferenceSession(affine, threads=2)

    def is_right(batch: int) -> bool:
        x, scale = np.full((batch, 2), batch, np.float32), np.full((batch, 1), 2, np.float32)
        (y,) = session.run(["y"], {"x": x, "scale": scale})
        return np.array_equal(y, 2 * x + [1, 2])

    with ThreadPoolExecutor(6) as threads:
        assert all(threads.map(is_right, range(0, 60_000, 199)))


def test_another_thread_runs_meanwhile_and_can_terminate_a_run(
    count_down: Path, script: Script
) -> None:
    printed = script("""
        import threading, downhaul
        session, options = downhaul.InferenceSession("count_down.mlir"), downhaul.RunOptions()
        threading.Timer(0.2, setattr, [options, "terminate", True]).start()
        try:
            session.run(None, {"n": -1}, options)
        except downhaul.Error as error:
            print(error.code)
    """)
    assert printed == "interrupted\n"


def test_terminate_holds_until_it_is_taken_back(count_down: Path) -> None:
    session, options = downhaul.InferenceSession(count_down), downhaul.RunOptions()
    options.terminate = True
    with pytest.raises(downhaul.Error, match="interrupted"):
        session.run(None, {"n": 1}, options)
    options.terminate = False
    assert session.run(None, {"n": 1}, options) == [1]


def test_ctrl_c_ends_a_run_and_leaves_the_session_usable(count_down: Path, script: Script) -> None:
    printed = script("""
        import os, signal, threading, downhaul
        signal.signal(signal.SIGINT, signal.default_int_handler)
        session = downhaul.InferenceSession("count_down.mlir")
        for _ in range(2):
            threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
            try:
                session.run(None, {"n": -1})
            except KeyboardInterrupt:
                print(session.run(None, {"n": 1})[0])
    """)
    assert printed == "1.0\n1.0\n"


def test_a_handler_that_raises_nothing_lets_the_run_go_on(count_down: Path, script: Script) -> None:
    printed = script("""
        import os, signal, threading, downhaul
        session, options = downhaul.InferenceSession("count_down.mlir"), downhaul.RunOptions()

        def handle(*_):
            print("handled")
            threading.Timer(0.2, setattr, [options, "terminate", True]).start()

        signal.signal(signal.SIGINT, handle)
        threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
        try:
            session.run(None, {"n": -1}, options)
        except downhaul.Error:
            print("terminated" if options.terminate else "lost")
    """)
    assert printed == "handled\nterminated\n"


def test_a_forked_process_runs_and_drops_a_session(affine: Path, script: Script) -> None:
    printed = script("""
        import os, sys, downhaul, numpy as np
        session = downhaul.InferenceSession("affine.onnx", threads=2)
        feed = {"x": np.ones((500_000, 2), "f"), "scale": np.ones((500_000, 1), "f")}
        total = session.run(["total"], feed)
        if os.fork() == 0:
            print(session.run(["total"], feed) == total)
            del session
            sys.exit()
        print(os.wait()[1])
    """)
    assert printed == "True\n0\n"
