// endings INDEX HOW: writes element INDEX of four, and ends as HOW says.
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <string>

__global__ void store(int* out, int index, unsigned long long delayNs) {
  const auto now = [] { return __nvvm_read_ptx_sreg_globaltimer(); };
  for (const auto start = now(); now() - start < delayNs;) {
  }
  out[index] = 1;
}

int main(int, char** argv) {
  const std::string how = argv[2];
  if (how == "worker" && fork() != 0) {
    int status = 0;
    wait(&status);
    return WEXITSTATUS(status);
  }
  int* out = nullptr;
  cudaMalloc(&out, 4 * sizeof(int));
  store<<<1, 1>>>(out, std::atoi(argv[1]), how == "late" ? 5'500'000'000 : 0);
  if (how == "_exit" || how == "worker") _exit(0);
  if (how == "_Exit") std::_Exit(0);
  if (how == "quick_exit") std::quick_exit(0);
  if (how == "pthread_exit") pthread_exit(nullptr);
}
