// What -arch, -code and -gencode ask for, and how clang is told.
#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "nvcc/command_line.h"

namespace cudamem::tools {

// `-gencode arch=compute_75,code=sm_90` is {"sm_90", "sm_75"}.
struct GpuTarget {
  std::string gpu;       // What ptxas makes machine code for.
  std::string features;  // What the source and the PTX see: nvcc's virtual architecture.

  bool operator==(const GpuTarget&) const = default;
};

// Turns native, all or all-major into GPUs.
using KeywordResolver = std::function<Words(const std::string& keyword)>;

// One for each GPU named. Virtual ones count as real, since clang always makes both kinds of code.
std::vector<GpuTarget> gpuTargets(const NvccCommandLine& line, const KeywordResolver& resolve);

// Adds to `warnings` what it can honour only in part.
Words clangFlagsFor(const GpuTarget& target, std::set<std::string>& warnings);

// The value of __CUDA_ARCH_LIST__, such as "750,900".
std::string architectureList(const std::vector<GpuTarget>& targets);

}  // namespace cudamem::tools
