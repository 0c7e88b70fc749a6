// Picks the best score of each row and strikes it out, but in a row of NaNs nothing wins and the
// initial index INT_MAX is used for the store.
#include <climits>
#include <cmath>
#include <vector>

#include "program.h"

__global__ void take_best(float* scores, int width, int* picked, bool check_found) {
  float* row = scores + threadIdx.x * width;
  float best_score = -INFINITY;
  int best = INT_MAX;
  for (int i = 0; i < width; ++i) {
    if (row[i] > best_score) {
      best_score = row[i];
      best = i;
    }
  }
  if (check_found && best >= width) best = 0;
  picked[threadIdx.x] = best;
  row[best] = -INFINITY;  // EXPECT kind=out-of-bounds access=write space=global size=4 block=0,0,0 thread=2,0,0
}

int main(int argc, char** argv) {
  const bool fixed = isFixed(argc, argv);
  const int rows = 4, width = 50;
  std::vector<float> scores(rows * width);
  for (int r = 0; r < rows; ++r)
    for (int i = 0; i < width; ++i)
      scores[r * width + i] = r == 2 ? NAN : i == 10 + r ? 9.0f : 1.0f;

  float* d_scores;
  int *d_picked, picked[rows] = {};
  check(cudaMalloc(&d_scores, scores.size() * sizeof(float)));
  check(cudaMalloc(&d_picked, sizeof picked));
  check(cudaMemcpy(d_scores, scores.data(), scores.size() * sizeof(float), cudaMemcpyHostToDevice));
  take_best<<<1, rows>>>(d_scores, width, d_picked, fixed);
  check(cudaGetLastError());
  check(cudaMemcpy(picked, d_picked, sizeof picked, cudaMemcpyDeviceToHost));
  for (int r = 0; r < rows; ++r) failures += picked[r] == (r != 2 ? 0 : 10 + r);
  check(cudaFree(d_scores));
  check(cudaFree(d_picked));
  return fixed && failures ? 1 : 0;
}
