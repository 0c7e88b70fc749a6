// Decides which accesses need no check: always, or at any launch for which a proof holds.
#pragma once

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/STLFunctionalExtras.h>
#include <llvm/IR/Function.h>
#include <llvm/IR/InstrTypes.h>

#include <cstdint>
#include <optional>
#include <vector>

#include "ir/facts.h"
#include "ir/functions.h"
#include "prove/proof_query.h"

namespace cudamem::pass {

struct ProofPlan {
  std::vector<Proved> verdicts;  // One per query.
  std::vector<uint8_t> program;  // Covers the AtLaunch ones; empty if there are none.
};

// Leaves the function unchanged. Only a kernel gets AtLaunch verdicts.
ProofPlan planProofs(llvm::Function& function, llvm::ArrayRef<ProofQuery> queries,
                     TargetOf targetOf);

}  // namespace cudamem::pass
