"""Correct: tensors span several mappings of one reservation, which are unmapped and remapped."""

import os

os.environ["PYTORCH_CUDA_ALLOC_CONF"] = "expandable_segments:True"

import torch
import triton
import triton.language as tl

MIB = 1 << 18  # in floats


@triton.jit
def add_one(x, count, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(x + at, tl.load(x + at, mask=at < count) + 1, mask=at < count)


def counted(count):
    x = torch.zeros(count, device="cuda")
    add_one[(triton.cdiv(count, 1024),)](x, count, BLOCK=1024)
    return x


kept = []
for turn in range(3):
    tensors = [counted(size * MIB + turn + 1) for size in (3, 45, 0, 27)]
    kept.append(tensors[turn])
    del tensors
    torch.cuda.empty_cache()

# A block that another stream still uses is freed here, and only reused later.
side = torch.cuda.Stream()
lent, result = counted(30 * MIB), torch.empty(30 * MIB, device="cuda")
side.wait_stream(torch.cuda.current_stream())
with torch.cuda.stream(side):
    torch.cuda._sleep(20_000_000)
    add_one[(30 * MIB // 1024,)](lent, lent.numel(), BLOCK=1024)
    result.copy_(lent)
lent.record_stream(side)
del lent
kept.append(counted(30 * MIB))
torch.cuda.synchronize()

assert all(bool((x == 1).all()) for x in kept) and bool((result == 2).all())
print("right")
