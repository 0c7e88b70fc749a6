"""CuPy's pool, as far as our adapter meets it. It has room for two blocks."""

from types import SimpleNamespace

import gpu_calls

__version__ = "14.2.0"


class OutOfMemoryError(MemoryError):
    pass


class BaseMemory:
    __slots__ = ("device_id", "ptr", "size")


class PooledMemory(BaseMemory):
    def __init__(self, blocks):
        self.blocks, self.ptr, self.device_id = blocks, blocks.pop(), 0

    def __del__(self):
        self.blocks.append(self.ptr)


class MemoryPointer:
    def __init__(self, mem, offset):
        self.mem, self.ptr = mem, mem.ptr + offset


class MemoryPool:
    def __init__(self):
        segment = gpu_calls.allocate(1024)
        self.blocks = [segment + 512, segment]

    def malloc(self, size):
        if not self.blocks:
            raise OutOfMemoryError
        return MemoryPointer(PooledMemory(self.blocks), 0)

    def used_bytes(self):
        return 1024 - 512 * len(self.blocks)

    free_all_blocks = free_bytes = n_free_blocks = set_limit = total_bytes = used_bytes


def get_default_memory_pool():
    return _default_memory_pool


_default_memory_pool = MemoryPool()
cuda = SimpleNamespace(memory=SimpleNamespace(**globals()), alloc=_default_memory_pool.malloc)
cuda.get_allocator = lambda: cuda.alloc
cuda.set_allocator = lambda allocator: setattr(cuda, "alloc", allocator)
