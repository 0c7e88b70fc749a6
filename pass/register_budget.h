// Keeps the slow path, which almost never runs, from costing the hot path its occupancy.
#pragma once

#include <llvm/ADT/ArrayRef.h>
#include <llvm/IR/Module.h>

#include "guards.h"
#include "kernel_variants.h"

namespace cudamem::pass {

// Asks ptxas what each Plain variant needs, and caps the others a little above that. The variant
// under the kernel's own name gets a cap under which it fits every launch that Plain fits.
void budgetRegisters(llvm::Module& module, llvm::ArrayRef<KernelVariants> kernels, Effort effort);

}  // namespace cudamem::pass
