// One warpgroup gives its registers to another, which keeps a matrix multiply in flight.
// Both follow loaded pointers after they have stored, so both have slow calls.
#include <cstdint>

extern "C" __global__ void __launch_bounds__(384, 1)
    pipeline(float** outputs, int** queues, const volatile int* more, uint64_t matrix) {
  if (threadIdx.x < 128) {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 24;");
    for (int step = 0; *more != 0; ++step) queues[step][threadIdx.x] = step;
    return;
  }
  asm volatile("setmaxnreg.inc.sync.aligned.u32 240;");
  for (int tile = 0; more[1] != 0; ++tile) {
    float sums[4] = {};
    do {
      asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
      asm volatile(
          "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0, %1, %2, %3}, %4, %4, 1, 1, 1, 0, "
          "0;"
          : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
          : "l"(matrix));
      asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
      asm volatile("wgmma.wait_group.sync.aligned 1;" ::: "memory");
    } while (more[2] != 0);
    asm volatile("wgmma.wait_group.sync.aligned 0;"
                 : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])::"memory");
    outputs[tile][threadIdx.x] = sums[0] + sums[1] + sums[2] + sums[3];
  }
}
