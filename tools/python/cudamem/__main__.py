"""The `cudamem` command, and `python -m cudamem`."""

import signal
import sys

from cudamem import become_command


def main() -> None:
    # Python ignores these, and the command would pass that on to the program.
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored, signal.SIG_DFL)
    become_command(sys.argv[1:])


if __name__ == "__main__":
    main()
