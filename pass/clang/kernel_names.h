// Lets host code launch kernels across nvcc's objects and ours. nvcc gives a kernel's stub the
// kernel's own name, where clang puts __device_stub__ before it.
//
//   call @_Z16__device_stub__kPi   ->   call @_Z1kPi
#pragma once

#include <llvm/IR/Module.h>

namespace cudamem::pass {

// Calls other files' stubs by nvcc's name, and gives this file's both names. Returns whether there
// was any. Run it last, since stubs are known by clang's name.
bool nameStubsAsNvccDoes(llvm::Module& module);

}  // namespace cudamem::pass
