// Replays a graph whose kernel finds its buffers in a table that is repointed to new allocations
// each time; nothing is wrong.
#include <vector>

#include "program.h"

struct Job {
  int* data;
  int count, value;
};

__global__ void run_jobs(const Job* jobs, int* processed) {
  const Job job = jobs[blockIdx.x];
  for (int i = threadIdx.x; i < job.count; i += blockDim.x) job.data[i] = job.value + i;
  if (threadIdx.x == 0) atomicAdd(processed, job.count);
}

int main() {
  const int count = 4;
  Job* table = nullptr;
  int* processed = nullptr;
  check(cudaMalloc(&table, count * sizeof(Job)));
  check(cudaMalloc(&processed, sizeof(int)));
  cudaStream_t stream;
  check(cudaStreamCreate(&stream));
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t exec = nullptr;
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  check(cudaMemsetAsync(processed, 0, sizeof(int), stream));
  run_jobs<<<count, 128, 0, stream>>>(table,
                                      processed);  // the program's first launch is a captured one
  check(cudaGetLastError());
  check(cudaStreamEndCapture(stream, &graph));
  check(cudaGraphInstantiate(&exec, graph, 0));
  for (int replay = 0; replay < 6; ++replay) {
    std::vector<Job> jobs(count);
    int want = 0, got = 0;
    for (int j = 0; j < count; ++j) {
      jobs[j] = {nullptr, 100 + 300 * replay + 17 * j, 10 * replay + j};
      check(cudaMalloc(&jobs[j].data, jobs[j].count * sizeof(int)));
      want += jobs[j].count;
    }
    check(cudaMemcpyAsync(table, jobs.data(), count * sizeof(Job), cudaMemcpyHostToDevice, stream));
    check(cudaGraphLaunch(exec, stream));
    check(cudaStreamSynchronize(stream));
    check(cudaMemcpy(&got, processed, sizeof(int), cudaMemcpyDeviceToHost));
    failures += got != want;
    for (const Job& job : jobs) {
      std::vector<int> h(job.count);
      check(cudaMemcpy(h.data(), job.data, job.count * sizeof(int), cudaMemcpyDeviceToHost));
      for (int i = 0; i < job.count; ++i) failures += h[i] != job.value + i;
      check(cudaFree(job.data));
    }
  }
  check(cudaGraphExecDestroy(exec));
  check(cudaGraphDestroy(graph));
  check(cudaStreamDestroy(stream));
  check(cudaFree(table));
  check(cudaFree(processed));
  return failures ? 1 : 0;
}
