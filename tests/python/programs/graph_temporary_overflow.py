"""A kernel runs past a temporary that was allocated and freed during the graph's capture."""

import sys

import torch
import triton
import triton.language as tl


@triton.jit
def fill(x, count, BLOCK: tl.constexpr):
    at = tl.arange(0, BLOCK)
    tl.store(x + at, 1.0, mask=at < count)  # EXPECT kind=out-of-bounds access=write


def step(count):
    temporary = torch.empty(1000, device="cuda")
    fill[(1,)](temporary, count, BLOCK=1024)
    return temporary.sum()


step(1000)
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    total = step(1000 if sys.argv[1:] == ["fixed"] else 1001)
graph.replay()
assert total.item() == 1000
