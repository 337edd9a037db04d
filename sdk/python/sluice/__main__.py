"""The wheel's `sluice` command: it becomes the program, on the PyTorch that is installed."""

import os
import signal
import sys

from sluice.errors import InputError
from sluice.program import find_program


def main() -> None:
    try:
        program, environment = find_program()
    except InputError as error:
        print(f"sluice: {error}", file=sys.stderr)
        sys.exit(2)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # which Python has set aside
    os.execve(program, ["sluice", *sys.argv[1:]], environment)


if __name__ == "__main__":
    main()
