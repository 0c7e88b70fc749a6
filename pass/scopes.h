// Lists a function's shared and local variables whose addresses get into memory, so that a pointer
// loaded from there can be given their bounds. See abi::ScopeHeader.
#pragma once

#include "bounds.h"
#include "pointer_origin.h"
#include "sites.h"

namespace cudamem::pass {

bool letsVariablesEscape(llvm::Function& function);

// Returns the innermost scope's address as an i64, which is the caller's if the function needs
// none.
llvm::Value* buildScope(const CheckedFunction& checked, SiteTable& sites);

}  // namespace cudamem::pass
