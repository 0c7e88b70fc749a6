// Lists a function's shared and local variables whose addresses get into memory, so that a pointer
// loaded from there can be given their bounds. See abi::ScopeHeader.
//
//   int a[4];  *slot = a;   ->   int a[4];  scope = {outer, 1, {a, 16, "a"}};  *slot = a;
//
// An entry says when its variable is out of scope, and a function that returns tells its caller's
// list where its local variables were.
#pragma once

#include "analysis/pointer_origin.h"
#include "bounds/bounds.h"
#include "image/sites.h"

namespace cudamem::pass {

bool letsVariablesEscape(llvm::Function& function);
llvm::SmallVector<llvm::Value*> escapingLocals(llvm::Function& function);
// Whether its result has room for the address of one.
bool mayReturnItsLocals(llvm::Function& function);

// For before any scope is built.
void noteDynamicStack(llvm::Module& module);

// Returns the innermost scope's address as an i64, which is the caller's if the function needs
// none.
llvm::Value* buildScope(const CheckedFunction& checked, SiteTable& sites);

}  // namespace cudamem::pass
