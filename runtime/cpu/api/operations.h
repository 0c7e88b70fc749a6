// Checks the arguments of what can go in a stream or a graph, and turns them into work.
#pragma once

#include <cuda_runtime_api.h>

#include "backend/backend.h"
#include "cpu/api/work_queues.h"
#include "cpu/jit/image.h"

namespace cudamem::cpu {

struct Prepared {
  cudaError_t status = cudaSuccess;
  Work work;
};

Prepared prepareCopy(const cudaMemcpy3DParms& params);
Prepared prepareCopy(void* to, const void* from, size_t sizeBytes, cudaMemcpyKind kind);
Prepared prepareSet(const cudaMemsetParams& params);
// Compiles the kernel, and copies its arguments.
Prepared prepareLaunch(const cudaKernelNodeParams& params, bool isCooperative = false,
                       std::optional<core::Dim3> clusterDim = std::nullopt);

// The reverse, for work that came of these. The parameters last as long as the work does.
std::vector<uint64_t> pointersCopiedBy(const Work& work);
core::KernelNode kernelRunBy(Work& work);

// See core::Backend.
core::GraphMemoryUse memoryUseOf(cudaGraph_t graph);
std::vector<core::KernelNode> kernelNodesOf(cudaGraph_t graph);
cudaError_t changeNode(const core::KernelNode& node, cudaGraphExec_t exec);
cudaError_t destroyGraph(cudaGraph_t graph);

uint32_t blocksPerMultiprocessor(const Kernel& kernel, uint32_t threads,
                                 uint64_t dynamicSharedBytes);

// The limits of the device that we claim to be.
core::DeviceProperties deviceProperties();

// See core::Device.
const void* customPool(const void* named);

}  // namespace cudamem::cpu
