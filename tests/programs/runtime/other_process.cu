// Forks before using CUDA, and the child overruns memory that its parent shares with it.
// GPU-ONLY: uses IPC handles
#include <sys/wait.h>
#include <unistd.h>

#include "inputs/fill.h"
#include "program.h"

int main(int argc, char** argv) {
  const int n = 1 << 19;  // IPC shares whole pages.
  int channel[2];
  cudaIpcMemHandle_t handle;
  int* data = nullptr;
  if (pipe(channel) != 0) return 1;
  if (fork() == 0) {
    failures += read(channel[0], &handle, sizeof handle) != sizeof handle;
    check(cudaIpcOpenMemHandle(reinterpret_cast<void**>(&data), handle,
                               cudaIpcMemLazyEnablePeerAccess));
    fill<0><<<1, 1024>>>(data, n);
    if (!isFixed(argc, argv)) fill<1><<<1, 32>>>(data + n - 1, 1 << 20);  // EXPECT at=launch kind=out-of-bounds allocation.api=cudaIpcOpenMemHandle
    check(cudaDeviceSynchronize());
    check(cudaIpcCloseMemHandle(data));
    return failures;
  }
  check(cudaMalloc(&data, n * sizeof(int)));
  check(cudaIpcGetMemHandle(&handle, data));
  failures += write(channel[1], &handle, sizeof handle) != sizeof handle;
  int status = 0, last = 0;
  wait(&status);
  check(cudaMemcpy(&last, data + n - 2, sizeof last, cudaMemcpyDeviceToHost));
  check(cudaFree(data));
  return failures + (last != n - 2) + (WIFEXITED(status) ? WEXITSTATUS(status) : 1);
}
