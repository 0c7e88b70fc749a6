"""Correct: tensor-core products with ragged edges, by masked pipelined loads and by descriptors."""

import torch
import triton
import triton.language as tl

M, N, K = 200, 176, 272
CONFIGS = [
    triton.Config({"TILE": 64, "STEP": 32}, num_warps=4, num_stages=4),
    triton.Config({"TILE": 128, "STEP": 64}, num_warps=8, num_stages=3),
]


def time_briefly(call, quantiles):
    return triton.testing.do_bench(call, warmup=1, rep=2, quantiles=quantiles)


@triton.autotune(CONFIGS, key=["m", "n", "k"], do_bench=time_briefly)
@triton.jit
def by_pointers(a, b, c, m, n, k, TILE: tl.constexpr, STEP: tl.constexpr):
    row = (tl.program_id(0) * TILE + tl.arange(0, TILE))[:, None]
    column = (tl.program_id(1) * TILE + tl.arange(0, TILE))[None, :]
    total = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, k, STEP):
        i = start + tl.arange(0, STEP)
        left = tl.load(a + row * k + i[None, :], mask=(row < m) & (i[None, :] < k), other=0.0)
        right = tl.load(
            b + i[:, None] * n + column, mask=(i[:, None] < k) & (column < n), other=0.0
        )
        total = tl.dot(left, right, total)
    tl.store(c + row * n + column, total, mask=(row < m) & (column < n))


# Tiles hang over every edge, and the hardware clips them.
@triton.jit
def by_descriptors(a, b, c, m, n, k, TILE: tl.constexpr):
    left = tl.make_tensor_descriptor(a, [m, k], [k, 1], [TILE, TILE])
    right = tl.make_tensor_descriptor(b, [k, n], [n, 1], [TILE, TILE])
    out = tl.make_tensor_descriptor(c, [m, n], [n, 1], [TILE, TILE])
    row, column = tl.program_id(0) * TILE, tl.program_id(1) * TILE
    total = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, k, TILE):
        total = tl.dot(left.load([row, start]), right.load([start, column]), total)
    out.store([row, column], total)


def grid(meta):
    return triton.cdiv(M, meta["TILE"]), triton.cdiv(N, meta["TILE"])


triton.set_allocator(lambda size, align, stream: torch.empty(size, dtype=torch.int8, device="cuda"))
torch.manual_seed(1)
a, b = torch.randint(-4, 5, (M, K)).float(), torch.randint(-4, 5, (K, N)).float()
first, second = torch.zeros(M, N).cuda(), torch.zeros(M, N).cuda()
by_pointers[grid](a.half().cuda(), b.half().cuda(), first, M, N, K)
by_descriptors[grid](a.half().cuda(), b.half().cuda(), second, M, N, K, TILE=64)

assert torch.equal(first.cpu(), a @ b) and torch.equal(second.cpu(), a @ b)
print("right")
