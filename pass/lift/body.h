// Lifts one function's body: its scopes, branches and calls, and then each instruction.
#pragma once

#include "lift/locations.h"
#include "lift/symbols.h"

namespace cudamem::pass {

// Throws Unsupported or ptx::Error, and then leaves a part of the body.
void liftBody(llvm::Function& function, const ptx::Function& source, Symbols& symbols,
              Locations& locations);

}  // namespace cudamem::pass
