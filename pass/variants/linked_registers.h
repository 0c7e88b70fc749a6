// Limits the registers of checked code that is to be linked with other files'.
//
// There each function is compiled by itself, and a kernel takes as many registers as the hungriest
// that it can reach. The linker refuses it if that passes its launch bounds. So a function that
// another file can call stays in the tier that it has without checks, and any other takes what the
// least of its callers allows.
//
//   f takes 75 registers   ->   .pragma "local_maxnreg 80"; in its checked version
#pragma once

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/IR/Module.h>

#include "variants/register_probe.h"

namespace cudamem::pass {

using RegisterLimits = llvm::DenseMap<llvm::Function*, unsigned>;

// The most that it, or a function of this file that it calls, was found to take. Zero if unknown.
unsigned registersWithCallees(llvm::Function& function, const llvm::StringMap<Usage>& usage);

// `limits` has the checked variants, and what is known of the functions that other files can call.
// The rest of those get `fewest`. What the program would have without checks is left alone.
void limitLinkedRegisters(llvm::Module& module, RegisterLimits limits, unsigned fewest);

}  // namespace cudamem::pass
