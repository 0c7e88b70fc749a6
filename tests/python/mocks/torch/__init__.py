"""PyTorch, as far as our adapter meets it."""

import ctypes
import os
from pathlib import Path
from types import SimpleNamespace

import gpu_calls  # noqa: F401

__version__ = os.environ.get("MOCK_VERSION", "2.10.0+cu130")
version = SimpleNamespace(cuda="13.0")

_c10 = ctypes.CDLL(Path(os.environ["CUDAMEM_TEST_PREFIX"], "tests/python/libc10_cuda.so"))
_c10.fakeRecordStream.restype = ctypes.c_bool
_c10.fakeStart()
_waiting = []
cuda = SimpleNamespace(_lazy_call=_waiting.append, get_allocator_backend=lambda: "native")


class Tensor:
    def __init__(self, size):
        while _waiting:
            _waiting.pop()()
        self._block = (ctypes.c_void_p * 4)()
        _c10.fakeAllocate(self._block, ctypes.c_size_t(size))
        self.address = self._block[0]

    def record_stream(self):
        return _c10.fakeRecordStream(self._block)

    def free(self):
        _c10.fakeFree(self._block)
