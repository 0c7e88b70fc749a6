// The fully checked copy of a kernel in which a thread begins again: see restarts.h.
//
// It gets the bounds that the launch gave, since a lookup cannot tell the two sides of a seam
// apart.
//
//   kernel(i64 %a):  %p = inttoptr %a   ->   fallback(i64 %a, ptr %p, bounds of %p)
#pragma once

#include <llvm/IR/Function.h>

#include "bounds/bounds.h"

namespace cudamem::pass {

struct Fallback {
  llvm::Function* function;
  // The roots that are no pointer parameters of the kernel. They follow its parameters.
  llvm::SmallVector<uint32_t> innerRoots;
};

// With the body of the unchecked kernel, ready to be checked as a callee.
Fallback makeFallback(llvm::Function& kernel, KernelRoots& roots);
bool isFallback(const llvm::Function& function);

// Fills the block that placeRestarts gave, once both functions have their checks.
void callFallback(const CheckedFunction& lean, llvm::BasicBlock& restart, const Fallback& fallback,
                  SiteTable& sites);

}  // namespace cudamem::pass
