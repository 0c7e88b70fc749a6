"""Correct: forked workers drop a CUDA tensor, and the profiler sees a checked kernel."""

import torch
import triton
import triton.language as tl
from torch.profiler import ProfilerActivity, profile


@triton.jit
def gather(x, indices, y, BLOCK: tl.constexpr):
    at = tl.arange(0, BLOCK)
    tl.store(y + at, tl.load(x + tl.load(indices + at)))


inherited = [torch.ones(100, device="cuda")]
loader = torch.utils.data.DataLoader(
    range(64),
    batch_size=16,
    num_workers=2,
    pin_memory=True,
    multiprocessing_context="fork",
    worker_init_fn=lambda _: inherited.clear(),
)
x = torch.arange(64, device="cuda")
with profile(activities=[ProfilerActivity.CUDA]) as profiler:
    for batch in loader:
        y = torch.empty_like(batch, device="cuda")
        gather[(1,)](x, batch.cuda(), y, BLOCK=16)
        assert torch.equal(y.cpu(), batch)
assert any("gather" in event.key for event in profiler.key_averages())
