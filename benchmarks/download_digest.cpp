// Linked with --wrap=cudaMemcpy, prints at exit a digest of all that a program has downloaded.

#include <cuda_runtime.h>

#include <atomic>
#include <cstdio>
#include <string_view>

namespace {

struct Digest {
  // A sum, since host threads download in any order.
  std::atomic<size_t> sum{0};
  ~Digest() { std::printf("digest=%zx\n", sum.load()); }
} digest;

}  // namespace

extern "C" decltype(cudaMemcpy) __real_cudaMemcpy;

extern "C" cudaError_t __wrap_cudaMemcpy(void* to, const void* from, size_t sizeBytes,
                                         cudaMemcpyKind kind) {
  const cudaError_t status = __real_cudaMemcpy(to, from, sizeBytes, kind);
  if (kind == cudaMemcpyDeviceToHost)
    digest.sum += std::hash<std::string_view>()({static_cast<const char*>(to), sizeBytes});
  return status;
}
