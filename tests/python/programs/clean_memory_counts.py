"""Correct: the pools count as they do without us, and give held blocks up before they run out."""

import cupy as cp
import torch

MIB = 1 << 20

for _ in range(20):
    torch.ones(10 * MIB, dtype=torch.uint8, device="cuda")
assert torch.cuda.memory_allocated() == 0
assert torch.cuda.max_memory_allocated() == 10 * MIB
torch.cuda.empty_cache()
assert torch.cuda.memory_reserved() == 0

torch.cuda.set_per_process_memory_fraction(50 * MIB / torch.cuda.mem_get_info()[1])
for size in (40, 30, 44, 20):
    torch.ones(size * MIB, dtype=torch.uint8, device="cuda")

pool = cp.get_default_memory_pool()
pool.set_limit(50 * MIB)
for size in (40, 30, 44, 20):
    assert int(cp.ones(size * MIB, cp.uint8).sum()) == size * MIB
assert pool.used_bytes() == 0
pool.free_all_blocks()
assert pool.total_bytes() == 0
