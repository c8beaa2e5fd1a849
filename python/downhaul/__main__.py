"""The `downhaul` command."""

import ctypes
import os
import signal
import sys

from downhaul import _library


def main() -> int:
    # Python's own handler would wait for the command to end.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    arguments = [b"downhaul", *map(os.fsencode, sys.argv[1:])]
    array = (ctypes.c_char_p * len(arguments))(*arguments)
    return int(_library.load().downhaul_command(ctypes.c_size_t(len(array)), array))


if __name__ == "__main__":
    sys.exit(main())
