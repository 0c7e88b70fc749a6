// Two kernels reach from one buffer into another. The one that is suppressed is not reported, and
// its write is performed, since the address is live.
// REPORT-NOT: tolerated
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <string>

#include "program.h"

__global__ void tolerated(int* from, long long index) { from[index] = 1; }

__global__ void reported(int* from, long long index) {
  from[index] = 2;  // EXPECT kind=out-of-bounds
}

int main(int argc, char** argv) {
  // The options are read before main, so the file has to be there by then.
  const std::string options = std::getenv("CUDAMEM_OPTIONS");
  if (options.find("suppressions=") == std::string::npos) {
    std::ofstream("known.supp") << "out-of-bounds:^tolerated\n";
    setenv("CUDAMEM_OPTIONS", (options + " suppressions=known.supp").c_str(), 1);
    return execv(argv[0], argv);
  }
  int *first = nullptr, *second = nullptr, value = 0;
  check(cudaMalloc(&first, sizeof(int)));
  check(cudaMalloc(&second, sizeof(int)));
  check(cudaMemset(second, 0, sizeof(int)));
  tolerated<<<1, 1>>>(first, second - first);
  if (!isFixed(argc, argv)) reported<<<1, 1>>>(first, second - first);
  check(cudaMemcpy(&value, second, sizeof value, cudaMemcpyDeviceToHost));
  if (value != 1) std::abort();
  return failures;
}
