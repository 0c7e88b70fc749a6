"""The load has a mask, and the store does not."""

import torch
import triton
import triton.language as tl


@triton.jit
def double(x, y, count, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + at, 2 * tl.load(x + at, mask=at < count))


x = torch.ones(1000, device="cuda")
y = torch.empty_like(x)
double[(4,)](x, y, x.numel(), BLOCK=256)
