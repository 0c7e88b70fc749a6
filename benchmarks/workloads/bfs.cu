// Graph traversal: breadth-first search with frontier queues, where nearly every index is loaded.
#include "workload.h"

constexpr int kVertices = 2'000'003;
constexpr int kThreads = 256;
constexpr int kUnvisited = -1;

// Visits the neighbours of this level's frontier. sizes holds each level's frontier size.
__global__ void expand(const int* __restrict__ edge_start, const int* __restrict__ targets,
                       const int* __restrict__ frontier, int* __restrict__ next, int* sizes,
                       int* distances, int level) {
  const int size = sizes[level];
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < size; i += gridDim.x * blockDim.x) {
    const int vertex = frontier[i];
    for (int edge = edge_start[vertex]; edge < edge_start[vertex + 1]; ++edge) {
      const int target = targets[edge];
      if (distances[target] == kUnvisited &&
          atomicCAS(&distances[target], kUnvisited, level + 1) == kUnvisited) {
        next[atomicAdd(&sizes[level + 1], 1)] = target;
      }
    }
  }
}

__global__ void start_search(int* distances, int vertices, int* sizes, int levels, int* frontier) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < vertices) distances[i] = i == 0 ? 0 : kUnvisited;
  if (i <= levels) sizes[i] = i == 0 ? 1 : 0;
  if (i == 0) frontier[0] = 0;
}

static std::vector<int> reference(const std::vector<int>& edge_start,
                                  const std::vector<int>& targets) {
  std::vector<int> distances(kVertices, kUnvisited), queue{0};
  distances[0] = 0;
  for (size_t i = 0; i < queue.size(); ++i) {
    for (int edge = edge_start[queue[i]]; edge < edge_start[queue[i] + 1]; ++edge) {
      if (distances[targets[edge]] != kUnvisited) continue;
      distances[targets[edge]] = distances[queue[i]] + 1;
      queue.push_back(targets[edge]);
    }
  }
  return distances;
}

static double run(int reps) {
  Rng rng(13);
  std::vector<int> edge_start{0}, targets;
  for (int vertex = 0; vertex < kVertices; ++vertex) {
    for (int degree = 2 + rng.below(13); degree > 0; --degree)
      targets.push_back(rng.below(kVertices));
    edge_start.push_back(static_cast<int>(targets.size()));
  }
  const std::vector<int> want = reference(edge_start, targets);
  const int levels = *std::max_element(want.begin(), want.end()) + 1;
  DeviceBuffer<int> d_edge_start(edge_start), d_targets(targets), d_distances(kVertices);
  DeviceBuffer<int> d_even(kVertices), d_odd(kVertices), d_sizes(levels + 1);

  const int blocks = 8 * multiprocessor_count();
  auto step = [&] {
    int* frontier = d_even.get();
    int* next = d_odd.get();
    start_search<<<ceil_div(kVertices, kThreads), kThreads>>>(d_distances.get(), kVertices,
                                                              d_sizes.get(), levels, frontier);
    for (int level = 0; level < levels; ++level) {
      expand<<<blocks, kThreads>>>(d_edge_start.get(), d_targets.get(), frontier, next,
                                   d_sizes.get(), d_distances.get(), level);
      std::swap(frontier, next);
    }
  };
  run_once(step);

  const std::vector<int> got = d_distances.download();
  for (int i = 0; i < kVertices; ++i) expect_equal("distances", i, got[i], want[i]);
  return median_ms(reps, step);
}

int main(int argc, char** argv) { return workload_main("bfs", run, argc, argv); }
