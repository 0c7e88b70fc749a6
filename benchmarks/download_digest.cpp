// Linked with --wrap for both copies, prints at exit a digest of all that a program has downloaded.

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

void add(const void* bytes, size_t count) {
  digest.sum += std::hash<std::string_view>()({static_cast<const char*>(bytes), count});
}

}  // namespace

extern "C" decltype(cudaMemcpy) __real_cudaMemcpy;
extern "C" decltype(cudaMemcpyAsync) __real_cudaMemcpyAsync;

extern "C" cudaError_t __wrap_cudaMemcpy(void* to, const void* from, size_t sizeBytes,
                                         cudaMemcpyKind kind) {
  const cudaError_t status = __real_cudaMemcpy(to, from, sizeBytes, kind);
  if (kind == cudaMemcpyDeviceToHost) add(to, sizeBytes);
  return status;
}

extern "C" cudaError_t __wrap_cudaMemcpyAsync(void* to, const void* from, size_t sizeBytes,
                                              cudaMemcpyKind kind, cudaStream_t stream) {
  const cudaError_t status = __real_cudaMemcpyAsync(to, from, sizeBytes, kind, stream);
  if (kind == cudaMemcpyDeviceToHost && cudaStreamSynchronize(stream) == cudaSuccess)
    add(to, sizeBytes);
  return status;
}
