// Decides whether ptxas gives each kernel its own copy of the functions that it calls.
//
// Copies of the device library take most of ptxas's time. Without copies, its own routines for
// division and roots follow the calling convention too, which slows each loop that has one.
#pragma once

#include <llvm/IR/Module.h>

namespace cudamem::pass {

// For a checked module. Writes the option to the file, which the driver has named to ptxas.
void chooseCloning(llvm::Module& module, llvm::StringRef optionsFile);

}  // namespace cudamem::pass
