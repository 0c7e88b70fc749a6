"""Says what we cannot check, and lets the program go on."""

import contextlib
import os
from collections.abc import Iterator

_said: set[str] = set()


class UnknownVersionError(Exception):
    def __init__(self, framework: str, version: str) -> None:
        super().__init__(f"we do not know {framework} {version}")


@contextlib.contextmanager
def or_else(loss: str) -> Iterator[None]:
    """Turns a failure of our own code into one line about the loss, the first time."""
    try:
        yield
    except Exception as error:
        if loss in _said:
            return
        _said.add(loss)
        is_foreseen = isinstance(error, UnknownVersionError)
        reason = str(error) if is_foreseen else f"this version is not as we expect ({error!r:.200})"
        with contextlib.suppress(OSError):
            os.write(2, f"cudamem: {reason}, so {loss}\n".encode(errors="replace"))
