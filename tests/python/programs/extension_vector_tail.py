"""An extension stores four floats at a time, and the length is not a multiple of four.

PyTorch builds it with nvcc and its usual flags. It includes no PyTorch header, to build quickly.
"""

import ctypes
import sys

import torch
from torch.utils.cpp_extension import load_inline

SOURCE = r"""
__global__ void fill_fours(float* out, int count, bool careful) {
  const int i = 4 * (blockIdx.x * blockDim.x + threadIdx.x);
  if (careful && i + 4 > count) {
    for (int j = i; j < count; ++j) out[j] = 1;
  } else if (i < count) {
    *(float4*)(out + i) = make_float4(1, 1, 1, 1);  // # EXPECT kind=out-of-bounds access=write
  }
}

extern "C" void fill(float* out, int count, bool careful) {
  fill_fours<<<(count + 511) / 512, 128>>>(out, count, careful);
}
"""

fixed = sys.argv[1:] == ["fixed"]
path = load_inline(
    "vector_tail",
    "",
    SOURCE,
    extra_cuda_cflags=["-lineinfo"],
    is_python_module=False,
    no_implicit_headers=True,
)
out = torch.zeros(1001).cuda()
ctypes.CDLL(path).fill(ctypes.c_void_p(out.data_ptr()), out.numel(), fixed)

right = bool((out.cpu() == 1).all())
print("right" if right else "wrong")
assert right or not fixed
