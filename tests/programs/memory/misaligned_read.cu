// Reads 32-bit words that follow a packet header, but the 6-byte header is not padded to a multiple
// of four.
#include <cstring>
#include <vector>

#include "program.h"

__global__ void read_payload(const unsigned char* packet, int header, unsigned* out) {
  const unsigned* words = reinterpret_cast<const unsigned*>(packet + header);
  unsigned v = words[threadIdx.x];  // EXPECT kind=misaligned access=read size=4
  out[threadIdx.x] = v + 1;
}

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  const int n = 32, header = fixed ? 8 : 6, bytes = header + n * sizeof(unsigned);
  std::vector<unsigned char> h(bytes);
  for (unsigned i = 0; i < n; ++i) std::memcpy(&h[header + i * sizeof(i)], &i, sizeof(i));
  unsigned char* packet = nullptr;
  unsigned* out = nullptr;
  check(cudaMalloc(&packet, bytes));
  check(cudaMalloc(&out, n * sizeof(unsigned)));
  check(cudaMemcpy(packet, h.data(), bytes, cudaMemcpyHostToDevice));
  read_payload<<<1, n>>>(packet, header, out);
  check(cudaGetLastError());
  check(cudaDeviceSynchronize());
  std::vector<unsigned> got(n);
  check(cudaMemcpy(got.data(), out, n * sizeof(unsigned), cudaMemcpyDeviceToHost));
  for (unsigned i = 0; i < n; ++i) failures += got[i] != i + 1;
  check(cudaFree(packet));
  check(cudaFree(out));
  return fixed && failures ? 1 : 0;
}
