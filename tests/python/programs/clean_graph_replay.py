"""Correct: two graphs share a pool. Their temporaries are freed during capture, yet replayed."""

import torch
import triton
import triton.language as tl


@triton.jit
def double_items(x, y, count, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + at, 2 * tl.load(x + at, mask=at < count), mask=at < count)


def double(x):
    y = torch.empty_like(x)
    double_items[(triton.cdiv(x.numel(), 256),)](x, y, x.numel(), BLOCK=256)
    return y


def step(x):
    # One address holds a long temporary, then a short one.
    total = double(double(x.repeat(3))).sum()
    return double(double(x) + 1) + total


inputs = [torch.zeros(count, device="cuda") for count in (3000, 700)]
graphs, outputs, pool = [], [], torch.cuda.graph_pool_handle()
for x in inputs:
    step(x)
    graphs.append(torch.cuda.CUDAGraph())
    with torch.cuda.graph(graphs[-1], pool=pool):
        outputs.append(step(x))

for value in (1, 2, 3):
    for x, graph, output in zip(inputs, graphs, outputs, strict=True):
        x.fill_(value)
        assert bool((double(torch.ones(1000 * value, device="cuda")) == 2).all())
        graph.replay()
        assert bool((output == 4 * value + 2 + 12 * value * x.numel()).all())
    torch.cuda.empty_cache()
print("right")
