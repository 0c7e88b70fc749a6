"""One buffer of RMM's pool is overrun, and another is used after it has gone."""

import sys

import cupy as cp
import rmm
from rmm.allocators.cupy import rmm_cupy_allocator

MIB = 1 << 20
kernels = cp.RawModule(
    code=r"""
extern "C" __global__ void fill(float* x) {
  x[threadIdx.x] = 1;  // # EXPECT kind=out-of-bounds access=write
}
extern "C" __global__ void clear(float* x) {
  x[threadIdx.x] = 0;  // # EXPECT kind=use-after-free access=write
}"""
)

fixed = sys.argv[1:] == ["fixed"]
rmm.reinitialize(pool_allocator=True, initial_pool_size=4 * MIB, maximum_pool_size=4 * MIB)
assert rmm.mr.get_current_device_resource_type() is rmm.mr.PoolMemoryResource
cp.cuda.set_allocator(rmm_cupy_allocator)
for _ in range(3):
    rmm.DeviceBuffer(size=3 * MIB)

first, second = cp.zeros(64, cp.float32), cp.zeros(64, cp.float32)
kernels.get_function("fill")((1,), (64 if fixed else 65,), (first,))
assert not second.get().any()

address = cp.uint64(first.data.ptr)
if not fixed:
    del first
bystander = cp.ones(64, cp.float32)
kernels.get_function("clear")((1,), (64,), (address,))
assert bystander.get().all()
