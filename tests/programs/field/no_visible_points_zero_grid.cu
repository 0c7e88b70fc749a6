// Computes a screen radius for every point in front of the camera, but a view with no such point
// launches a grid of zero blocks.
#include <cmath>
#include <vector>

#include "program.h"

__global__ void screen_radius(const float* depth, float* radius, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) radius[i] = 64.0f / depth[i];
}

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  const int points = 300;
  float *d_depth, *d_radius;
  check(cudaMalloc(&d_depth, points * sizeof(float)));
  check(cudaMalloc(&d_radius, points * sizeof(float)));

  for (float camera_z : {0.0f, 150.0f, 400.0f}) {
    std::vector<float> depth;
    for (int z = 1; z <= points; ++z)
      if (z > camera_z) depth.push_back(z - camera_z);
    const int visible = depth.size();
    if (fixed && visible == 0) continue;

    if (visible)
      check(cudaMemcpy(d_depth, depth.data(), visible * sizeof(float), cudaMemcpyHostToDevice));
    screen_radius<<<(visible + 127) / 128, 128>>>(d_depth, d_radius, visible);  // EXPECT kind=invalid-launch
    if (fixed) check(cudaGetLastError());
    std::vector<float> radius(visible);
    if (visible)
      check(cudaMemcpy(radius.data(), d_radius, visible * sizeof(float), cudaMemcpyDeviceToHost));
    for (int i = 0; i < visible; ++i)
      failures += !(std::fabs(radius[i] * depth[i] - 64.0f) < 1e-3f);
  }
  check(cudaFree(d_depth));
  check(cudaFree(d_radius));
  return fixed && failures ? 1 : 0;
}
