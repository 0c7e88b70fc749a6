"""`cudamem run` puts this folder on PYTHONPATH, so every Python that it starts comes here first.

This file must parse under any Python 3.
"""

import os
import sys


def _start() -> None:
    here = os.path.dirname(__file__)  # noqa: PTH120
    if sys.version_info >= (3, 10):  # noqa: UP036
        import _cudamem

        _cudamem.start()
    sys.path[:] = [folder for folder in sys.path if folder != here]

    # The installation may have a module of this name too.
    ours = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, ours)


_start()
