"""The grid is rounded up to whole blocks, and the kernel does not test its index."""

import sys

import numpy as np

np.row_stack = np.vstack  # Numba's CUDA target still needs this name, which NumPy has dropped.

from numba import cuda

COUNT = 1000


@cuda.jit
def fill_squares(out, guarded):
    i = cuda.grid(1)
    if guarded and i >= out.size:
        return
    out[i] = i * i  # EXPECT kind=out-of-bounds access=write


fixed = sys.argv[1:] == ["fixed"]
out = cuda.device_array(COUNT, dtype=np.int32)
fill_squares[4, 256](out, fixed)

right = np.array_equal(out.copy_to_host(), np.arange(COUNT) ** 2)
print("right" if right else "wrong")
assert right or not fixed
