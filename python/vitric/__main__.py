"""The `vitric` command."""

import signal
import sys

from vitric import _native


def main() -> int:
    # Python's own handler would wait for the command to end.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.main(["vitric", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
