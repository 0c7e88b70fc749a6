"""Replaces CuPy's MemoryPool by a subclass that marks its blocks, and holds freed ones back.

CuPy's memory hooks would do for marks, but each sees only one thread, and none can hold a block.
"""

from collections.abc import Callable
from typing import Any

from . import runtime
from .holder import Holder
from .notices import UnknownVersionError

MAJOR_VERSIONS = {"13", "14"}
# These answer as they would if nothing had been held.
_METHODS_THAT_COUNT = (
    "free_all_blocks",
    "free_bytes",
    "n_free_blocks",
    "set_limit",
    "total_bytes",
    "used_bytes",
)


def follow(cupy: Any) -> None:
    if cupy.__version__.partition(".")[0] not in MAJOR_VERSIONS:
        raise UnknownVersionError("CuPy", cupy.__version__)
    memory = cupy.cuda.memory
    plain_pool = memory.MemoryPool

    class PooledMemory(memory.BaseMemory):  # type: ignore[misc, name-defined]
        def __init__(self, block: Any, size: int, holder: Holder) -> None:
            self._block, self._holder = block, holder
            self.ptr, self.size, self.device_id = block.ptr, size, block.device_id

        def __getattr__(self, name: str) -> Any:
            return getattr(self._block, name)

        def free(self) -> None:
            if self.ptr:
                self.ptr = 0
                self._holder.free(self._block.ptr, self._block)
                self._block = None

        __del__ = free

    class MemoryPool(plain_pool):  # type: ignore[misc, valid-type]
        _holder: Holder | None = None

        def malloc(self, size: int) -> Any:
            if self._holder is None:
                self._holder = Holder(lambda block: None)  # To drop one frees it.
            try:
                pointer = plain_pool.malloc(self, size)
            except memory.OutOfMemoryError:
                pointer = None
            if pointer is None:
                self._holder.give_back(everything=True)
                pointer = plain_pool.malloc(self, size)
            if size == 0:
                return pointer
            runtime.function("__cudamem_python_mark")(b"CuPy", pointer.ptr, size)
            return memory.MemoryPointer(PooledMemory(pointer.mem, size, self._holder), 0)

    def with_nothing_held(method: Callable[..., Any]) -> Callable[..., Any]:
        def call(self: MemoryPool, *args: Any, **kwargs: Any) -> Any:
            if self._holder is not None:
                self._holder.give_back(everything=True)
            return method(self, *args, **kwargs)

        return call

    for name in _METHODS_THAT_COUNT:
        setattr(MemoryPool, name, with_nothing_held(getattr(plain_pool, name)))

    pool = MemoryPool()
    if cupy.cuda.get_allocator() == cupy.get_default_memory_pool().malloc:
        cupy.cuda.set_allocator(pool.malloc)
    cupy._default_memory_pool = pool
    cupy.cuda.MemoryPool = MemoryPool  # Not in `memory`, whose classes Cython checks on import.
