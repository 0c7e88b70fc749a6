"""The runtime's functions, as runtime/abi/python.h and <cudamem.h> declare them."""

import contextlib
import ctypes
import functools
from collections.abc import Iterator
from ctypes import c_char_p, c_int, c_size_t, c_uint32, c_void_p
from typing import Any

_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "__cudamem_python_set_ptx": (None, c_char_p),
    "__cudamem_python_set_origin": (None, c_char_p, c_uint32, c_char_p, c_uint32),
    "__cudamem_python_mark": (None, c_char_p, c_void_p, c_size_t),
    "__cudamem_python_unmark": (None, c_void_p),
    "__cudamem_python_follow_torch": (None, c_void_p, c_uint32, c_uint32, c_void_p),
    "cudamem_pool_hold": (c_int, c_void_p, c_void_p),
    "cudamem_pool_reclaim": (c_void_p, c_void_p, c_int),
}


@functools.cache
def function(name: str) -> Any:
    """One that does nothing if this process has lost our stand-in for the driver."""
    try:
        # PyDLL keeps the interpreter's lock, which makes a short call cheaper.
        found = ctypes.PyDLL("libcuda.so.1")[name]
    except (OSError, AttributeError):
        return lambda *_: None
    found.restype, *found.argtypes = _SIGNATURES[name]
    return found


@contextlib.contextmanager
def cubins_made_of(ptx: bytes | None) -> Iterator[None]:
    """Says from which PTX the cubins come that this thread loads meanwhile."""
    set_ptx = function("__cudamem_python_set_ptx")
    set_ptx(ptx or None)
    try:
        yield
    finally:
        set_ptx(None)
