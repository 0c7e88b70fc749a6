// Answers the runtime's questions about one kernel, and where to find it: see abi/rewriter.h.
#pragma once

#include <string>
#include <vector>

#include "abi/variants.h"
#include "ptx/program.h"

namespace cudamem::rewriter {

using Answer = std::vector<std::string>;

struct Question {
  const ptx::Program& source;
  llvm::StringRef kernel;
};

Answer listSymbols(const ptx::Module& file);
Answer describeKernel(const Question& question);
Answer emitVariant(const Question& question, abi::Variant variant, unsigned plainRegisters);

}  // namespace cudamem::rewriter
