// The host half of the plugin. It implements abi/entry_points.h.
#pragma once

#include <llvm/IR/Module.h>

namespace cudamem::pass {

// Routes the module's CUDA calls through the runtime, keeps the stack that leads to them, and
// registers its kernels and variables. Must run before inlining, which merges calls and their
// lines. Returns false, having changed nothing, if the module has nothing to do with CUDA or is
// already instrumented.
bool instrumentHostModule(llvm::Module& module);

}  // namespace cudamem::pass
