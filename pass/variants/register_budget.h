// Keeps the slow path, which almost never runs, from costing the hot path its occupancy.
//
//   Plain takes 30 registers   ->   "nvvm.maxnreg"="40" on Lean, and 56 on a variant that makes
//   calls
#pragma once

#include <llvm/ADT/ArrayRef.h>
#include <llvm/IR/Module.h>

#include "ir/options.h"
#include "variants/kernel_variants.h"

namespace cudamem::pass {

// Asks ptxas what each Plain variant needs, and caps the others a little above that.
// SelfContained gets a cap under which it fits every launch that Plain fits.
void budgetRegisters(llvm::Module& module, llvm::ArrayRef<KernelVariants> kernels,
                     const DeviceOptions& options);

}  // namespace cudamem::pass
