// Gives the host symbols of kernels and device variables the linkage that nvcc 13 gives them.
//
// A launch finds its kernel by the address of the stub. If the linker or the loader merges two
// files' stubs, one file launches the other's kernel, which sees the other's variables.
//
//   define linkonce_odr void @stub_of_a_template() comdat   ->   define internal void
//   define void @stub()                                     ->   define hidden void
#pragma once

#include <llvm/IR/Module.h>

#include "clang/settings.h"

namespace cudamem::pass {

// The host's IR does not tell a symbol that the source exports from one that is visible by default.
// So cudamem-nvcc compiles device code with -fvisibility=hidden. This notes what that has hidden,
// for the host compile, and undoes it.
void noteHiddenSymbols(llvm::Module& deviceModule, const Settings& settings);

// Returns whether it changed anything.
bool setLinkageAsNvccDoes(llvm::Module& hostModule, const Settings& settings);

}  // namespace cudamem::pass
