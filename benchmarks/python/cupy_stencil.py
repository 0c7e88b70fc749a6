"""CuPy: heat diffusion, by a RawKernel and by array expressions on shifted views in turn."""

import cupy as cp
import numpy as np
import workload

ROWS, COLUMNS, TURNS = 4001, 4003, 4

diffuse = cp.RawKernel(
    r"""
extern "C" __global__ void diffuse(const float* from, float* to, int rows, int columns) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < 1 || y < 1 || x >= columns - 1 || y >= rows - 1) return;
  const int i = y * columns + x;
  to[i] = 0.25f * (from[i - columns] + from[i + columns] + from[i - 1] + from[i + 1]);
}
""",
    "diffuse",
)


def diffuse_views(old: cp.ndarray | np.ndarray, new: cp.ndarray | np.ndarray) -> None:
    new[1:-1, 1:-1] = 0.25 * (old[:-2, 1:-1] + old[2:, 1:-1] + old[1:-1, :-2] + old[1:-1, 2:])


def run(reps: int) -> float:
    want = np.random.default_rng(1).random((ROWS, COLUMNS), dtype=np.float32)
    even, odd = cp.asarray(want), cp.asarray(want)
    grid = (COLUMNS + 31) // 32, (ROWS + 7) // 8

    def step() -> None:
        for _ in range(TURNS):
            diffuse(grid, (32, 8), (even, odd, np.int32(ROWS), np.int32(COLUMNS)))
            diffuse_views(odd, even)

    step()
    for _ in range(2 * TURNS):
        diffuse_views(want, want)
    assert np.allclose(even.get(), want, rtol=1e-5, atol=0)
    return workload.median_ms(reps, step, cp.cuda.runtime.deviceSynchronize)


if __name__ == "__main__":
    workload.main("cupy_stencil", run)
