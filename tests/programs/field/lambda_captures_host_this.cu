// Fills a device array from a member function, but the device lambda names a member and so reads it
// through the captured host pointer this.
#include <vector>

#include "program.h"

template <class Body>
__global__ void for_each_index(int n, Body body) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) body(i);
}

struct Mesh {
  float* coordinates = nullptr;
  int nodes = 0;

  void space_evenly(float step) {
    for_each_index<<<(nodes + 63) / 64, 64>>>(nodes, [=] __device__(int i) {
      coordinates[i] = step * i;  // EXPECT kind=invalid-address access=read size=8
    });
  }

  void space_evenly_with_local_copy(float step) {
    float* x = coordinates;
    for_each_index<<<(nodes + 63) / 64, 64>>>(nodes, [=] __device__(int i) { x[i] = step * i; });
  }
};

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  Mesh mesh;
  mesh.nodes = 100;
  check(cudaMalloc(&mesh.coordinates, mesh.nodes * sizeof(float)));
  if (fixed)
    mesh.space_evenly_with_local_copy(0.25f);
  else
    mesh.space_evenly(0.25f);
  check(cudaGetLastError());
  std::vector<float> out(mesh.nodes);
  check(
      cudaMemcpy(out.data(), mesh.coordinates, out.size() * sizeof(float), cudaMemcpyDeviceToHost));
  for (int i = 0; i < mesh.nodes; ++i) failures += out[i] != 0.25f * i;
  check(cudaFree(mesh.coordinates));
  return fixed && failures ? 1 : 0;
}
