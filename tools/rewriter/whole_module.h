// Rewrites all of a module, into an image like those that the flag makes.
#pragma once

#include <string>
#include <vector>

#include "ptx/program.h"

namespace cudamem::rewriter {

enum class Output : uint8_t {
  CheckedPtx,
  UncheckedPtx,  // Lifted and emitted with no checks: for testing the lifter.
  Bitcode,       // For the CPU backend.
};

struct Rewritten {
  std::string bytes;
  size_t kernels = 0;
  size_t checkedKernels = 0;
  std::vector<std::string> gaps;  // A line for each kernel or access that is not checked.
};

// Only bitcode can be made of several files.
Rewritten rewriteModule(const ptx::Program& program, Output output);

}  // namespace cudamem::rewriter
