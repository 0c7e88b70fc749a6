// Reads and changes a graph's nodes, those of its child graphs included.
#pragma once

#include "backend/backend.h"
#include "cuda/driver.h"

namespace cudamem::cuda {

core::GraphMemoryUse memoryUseOf(const Driver& driver, CUgraph graph);
std::vector<core::KernelNode> kernelNodesOf(const Driver& driver, CUgraph graph);
core::Status changeNode(const Driver& driver, const core::KernelNode& node, CUgraphExec exec);

}  // namespace cudamem::cuda
