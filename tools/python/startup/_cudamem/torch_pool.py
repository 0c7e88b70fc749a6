"""Hands PyTorch's caching allocator to the runtime, once PyTorch has started CUDA."""

import ctypes
from typing import Any

from . import losses, runtime
from .notices import UnknownVersionError, or_else

# Where CUDAAllocator has recordStream and attachAllocatorTraceTracker among its virtual functions.
# tests/python/frameworks_test.py compares a row with the installed headers.
SLOTS = {
    "2.8": (18, 38),
    "2.9": (22, 39),
    "2.10": (24, 44),
    "2.11": (24, 44),
    "2.12": (24, 46),
    "2.13": (24, 48),
    "2.14": (24, 50),
}
_ALLOCATOR = "_ZN3c104cuda20CUDACachingAllocator9allocatorE"
_GET_STREAM_FROM_EXTERNAL = "_ZN3c104cuda21getStreamFromExternalEP11CUstream_sta"


def slots_of(version: str) -> tuple[int, int]:
    """A nightly build has the number of a release whose layout it may not have yet."""
    numbers = version.partition("+")[0].split(".")
    slots = SLOTS.get(".".join(numbers[:2]))
    if slots is None or not all(number.isdigit() for number in numbers):
        raise UnknownVersionError("PyTorch", version)
    return slots


def follow(torch: Any) -> None:
    def attach() -> None:
        with or_else(losses.TENSORS):
            # The other kinds take each block from CUDA, or are the program's own.
            if torch.cuda.get_allocator_backend() != "native":
                return
            slots = slots_of(str(torch.__version__))
            # It is loaded already, so its name finds it wherever it lies.
            library = ctypes.CDLL("libc10_cuda.so")
            runtime.function("__cudamem_python_follow_torch")(
                ctypes.c_void_p.in_dll(library, _ALLOCATOR),
                *slots,
                ctypes.cast(library[_GET_STREAM_FROM_EXTERNAL], ctypes.c_void_p),
            )

    if torch.version.cuda is not None:
        torch.cuda._lazy_call(attach)
