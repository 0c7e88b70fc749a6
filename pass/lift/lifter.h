// Lifts PTX to IR that meets the contract of the device pass: see docs/internals/ptx.md.
#pragma once

#include <llvm/IR/Module.h>

#include <map>
#include <memory>
#include <string>

#include "ptx/program.h"

namespace cudamem::pass {

struct Lifted {
  std::unique_ptr<llvm::Module> module;
  std::map<std::string, std::string> unlifted;            // The kernels that it lacks, and why.
  std::map<std::string, const ptx::Variable*> variables;  // By their names in the IR.
};

// Lifts one kernel of the first file, or with an empty name all kernels and variables, and whatever
// they use.
Lifted lift(const ptx::Program& program, llvm::StringRef onlyKernel, llvm::LLVMContext& context);

}  // namespace cudamem::pass
