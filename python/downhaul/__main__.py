"""The `downhaul` command."""

import signal
import sys

from downhaul import _native


def main() -> int:
    # Python's own handler would wait for the command to end.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.command(["downhaul", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
