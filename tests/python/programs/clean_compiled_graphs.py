"""Correct: torch.compile replays graphs, and makes their outputs without telling the allocator."""

import torch


@torch.compile(mode="reduce-overhead", dynamic=False)
def step(x):
    return (x * 2 + 1).cumsum(0), x.repeat(3) - 1


for turn in range(8):
    count = 1000 if turn % 2 else 3000
    sums, repeated = step(torch.full((count,), float(turn), device="cuda"))
    assert sums.cpu()[-1] == count * (2 * turn + 1)
    assert bool((repeated.cpu() == turn - 1).all())
