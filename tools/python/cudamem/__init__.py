"""A memory sanitizer for CUDA. Use `cudamem run -- python app.py`, or `pytest --cudamem`."""

import os
from pathlib import Path
from typing import NoReturn

# The wheel holds an installation of its own.
_COMMAND = Path(__file__).with_name("prefix") / "bin/cudamem"


def become_command(arguments: list[str]) -> NoReturn:
    """Replaces this process by `cudamem` with these arguments."""
    os.execv(_COMMAND, [str(_COMMAND), *arguments])
