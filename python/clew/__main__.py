"""The `clew` command."""

import os
import signal
import sys

from clew import _native


def main() -> None:
    # Python's own handling would keep these from ending the command.
    for number in (signal.SIGINT, signal.SIGPIPE):
        signal.signal(number, signal.SIG_DFL)
    sys.exit(_native.run_command([os.fsencode(word) for word in ["clew", *sys.argv[1:]]]))


if __name__ == "__main__":
    main()
