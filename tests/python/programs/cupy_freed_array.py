"""A raw kernel is given the address of an array that has gone, and CuPy has allocated since."""

import sys

import cupy as cp

clear = cp.RawKernel(
    r"""
extern "C" __global__ void clear(float* x) {
  x[threadIdx.x] = 0;  // # EXPECT kind=use-after-free access=write
}""",
    "clear",
)

first = cp.ones(64, cp.float32)
address = cp.uint64(first.data.ptr)
if sys.argv[1:] != ["fixed"]:
    del first
bystander = cp.ones(64, cp.float32)
clear((1,), (64,), (address,))
assert bystander.get().all()
