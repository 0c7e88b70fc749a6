// Lists a function's shared and local variables whose addresses get into memory, so that a pointer
// loaded from there can be given their bounds. See abi::ScopeHeader.
//
//   int a[4];  *slot = a;   ->   int a[4];  scope = {outer, 1, {a, 16, "a"}};  *slot = a;
#pragma once

#include "analysis/pointer_origin.h"
#include "bounds/bounds.h"
#include "image/sites.h"

namespace cudamem::pass {

bool letsVariablesEscape(llvm::Function& function);

// Returns the innermost scope's address as an i64, which is the caller's if the function needs
// none.
llvm::Value* buildScope(const CheckedFunction& checked, SiteTable& sites);

}  // namespace cudamem::pass
