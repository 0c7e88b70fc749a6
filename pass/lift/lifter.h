// Lifts PTX to IR that meets the contract of the device pass: see docs/internals/ptx.md.
#pragma once

#include <llvm/IR/Module.h>

#include <map>
#include <memory>
#include <string>

#include "ptx/module.h"

namespace cudamem::pass {

struct Lifted {
  std::unique_ptr<llvm::Module> module;
  std::map<std::string, std::string> unlifted;  // The kernels that it lacks, and why.
};

// Lifts one kernel, or with an empty name all kernels and variables, and whatever they use. `name`
// stands for the PTX in the places of code that has no lines.
Lifted lift(const ptx::Module& source, llvm::StringRef name, llvm::StringRef onlyKernel,
            llvm::LLVMContext& context);

}  // namespace cudamem::pass
