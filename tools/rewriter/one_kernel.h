// Answers the runtime's questions about one kernel: see abi/rewriter.h.
#pragma once

#include <string>
#include <vector>

#include "abi/variants.h"
#include "ptx/module.h"

namespace cudamem::rewriter {

using Answer = std::vector<std::string>;

struct Question {
  const ptx::Module& source;
  llvm::StringRef file;
  llvm::StringRef kernel;
};

Answer describeKernel(const Question& question);
Answer emitVariant(const Question& question, abi::Variant variant, unsigned plainRegisters);

}  // namespace cudamem::rewriter
