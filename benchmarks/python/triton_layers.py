"""Triton: a pipelined tensor-core product, then a softmax and a layer norm over its rows."""

import torch
import triton
import triton.language as tl
import workload

M, N, K = 16_000, 4000, 1024
TILE, STEP, ROW = 128, 64, 4096


@triton.jit
def matmul(a, b, c, m, n, k, TILE: tl.constexpr, STEP: tl.constexpr):
    row = (tl.program_id(1) * TILE + tl.arange(0, TILE))[:, None]
    column = (tl.program_id(0) * TILE + tl.arange(0, TILE))[None, :]
    total = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, k, STEP):
        i = start + tl.arange(0, STEP)
        left = tl.load(a + row * k + i[None, :], mask=(row < m) & (i[None, :] < k), other=0.0)
        right = tl.load(
            b + i[:, None] * n + column, mask=(i[:, None] < k) & (column < n), other=0.0
        )
        total = tl.dot(left, right, total)
    tl.store(c + row * n + column, total, mask=(row < m) & (column < n))


@triton.jit
def softmax(x, y, n, ROW: tl.constexpr):
    i = tl.arange(0, ROW)
    value = tl.load(x + tl.program_id(0) * n + i, mask=i < n, other=-float("inf"))
    power = tl.exp(value - tl.max(value))
    tl.store(y + tl.program_id(0) * n + i, power / tl.sum(power), mask=i < n)


@triton.jit
def layer_norm(x, gain, bias, y, n, ROW: tl.constexpr):
    i = tl.arange(0, ROW)
    value = tl.load(x + tl.program_id(0) * n + i, mask=i < n, other=0.0)
    centred = tl.where(i < n, value - tl.sum(value) / n, 0.0)
    normal = centred * tl.rsqrt(tl.sum(centred * centred) / n + 1e-9)
    result = normal * tl.load(gain + i, mask=i < n) + tl.load(bias + i, mask=i < n)
    tl.store(y + tl.program_id(0) * n + i, result, mask=i < n)


def run(reps: int) -> float:
    torch.manual_seed(1)
    a = torch.randn(M, K, dtype=torch.float16, device="cuda")
    b = torch.randn(K, N, dtype=torch.float16, device="cuda") / K**0.5
    gain, bias = torch.rand(N, device="cuda") + 0.5, torch.rand(N, device="cuda")

    def step() -> torch.Tensor:
        scores, shares, out = (torch.empty(M, N, device="cuda") for _ in range(3))
        grid = triton.cdiv(N, TILE), triton.cdiv(M, TILE)
        matmul[grid](a, b, scores, M, N, K, TILE, STEP, num_warps=8, num_stages=3)
        softmax[(M,)](scores, shares, N, ROW, num_warps=8)
        layer_norm[(M,)](shares, gain, bias, out, N, ROW, num_warps=8)
        return out

    rows = [0, M - 1, *torch.randint(M, (30,)).tolist()]
    shares = (a[rows].cpu().float() @ b.cpu().float()).softmax(1)
    want = torch.nn.functional.layer_norm(shares, (N,), gain.cpu(), bias.cpu(), 1e-9)
    torch.testing.assert_close(step()[rows].cpu(), want, rtol=2e-3, atol=2e-3)
    return workload.median_ms(reps, step, torch.cuda.synchronize)


if __name__ == "__main__":
    workload.main("triton_layers", run)
