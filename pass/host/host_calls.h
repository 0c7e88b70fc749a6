// The host half of the plugin. It implements abi/entry_points.h.
//
//   r = cudaFoo(x)   ->   f = __cudamem_call_begin(&site, cudaFoo);  r = __cudamem_call_end(&site,
//   f(x)) helper()         ->   depth = __cudamem_frame_push(&frame);  helper();
//   __cudamem_frame_pop(depth)
#pragma once

#include <llvm/IR/Module.h>

#include "host/host_options.h"

namespace cudamem::pass {

// Routes the module's CUDA calls through the runtime, keeps the stack that leads to them, and
// registers its kernels and variables. Must run before inlining, which merges calls and their
// lines. Returns false, having changed nothing, if the module has nothing to do with CUDA or is
// already instrumented.
bool instrumentHostModule(llvm::Module& module, const HostOptions& options);

}  // namespace cudamem::pass
