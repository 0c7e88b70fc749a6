// Sorts, scans and reduces awkwardly sized vectors with Thrust and compares with the standard
// library; nothing is wrong.
#include <thrust/copy.h>
#include <thrust/device_vector.h>
#include <thrust/reduce.h>
#include <thrust/scan.h>
#include <thrust/sort.h>
#include <algorithm>
#include <numeric>
#include <vector>

#include "program.h"

struct Descending {
  __host__ __device__ bool operator()(unsigned a, unsigned b) const { return a > b; }
};

static void compare(const thrust::device_vector<unsigned>& device,
                    const std::vector<unsigned>& want) {
  std::vector<unsigned> got(device.size());
  thrust::copy(device.begin(), device.end(), got.begin());
  failures += got != want;
}

int main() {
  for (unsigned n : {1u, 1001u, 300007u}) {
    std::vector<unsigned> h(n);
    for (unsigned i = 0; i < n; ++i) h[i] = i * 2654435761u >> 12;
    thrust::device_vector<unsigned> d(h.begin(), h.end());
    failures +=
        thrust::reduce(d.begin() + 1, d.end(), 0u) != std::accumulate(h.begin() + 1, h.end(), 0u);
    thrust::sort(d.begin(), d.end());  // radix sort
    std::sort(h.begin(), h.end());
    compare(d, h);
    thrust::sort(d.begin(), d.end(), Descending());  // merge sort
    std::sort(h.begin(), h.end(), Descending());
    compare(d, h);
    thrust::inclusive_scan(d.begin(), d.end(), d.begin());
    std::partial_sum(h.begin(), h.end(), h.begin());
    compare(d, h);
    check(cudaGetLastError());
    check(cudaDeviceSynchronize());
  }
  return failures ? 1 : 0;
}
