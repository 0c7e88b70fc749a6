#include "analysis/cluster_addresses.h"

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicsNVPTX.h>

#include "analysis/ptx_accesses.h"

using namespace llvm;

namespace cudamem::pass {

Value* mappedAddressOf(const Value& value) {
  const auto* call = dyn_cast<CallInst>(&value);
  if (call == nullptr) return nullptr;
  if (call->getIntrinsicID() == Intrinsic::nvvm_mapa) return call->getArgOperand(0);
  return isInlinePtxOnly(*call, "mapa") && call->getType()->isIntOrPtrTy() ? inlinePtxSource(*call)
                                                                           : nullptr;
}

bool mapsSharedOffsets(const Value& mapping) {
  return inlinePtxSays(cast<CallInst>(mapping), "shared::cluster");
}

bool mapsAddresses(const Function& function) {
  return any_of(instructions(function), [](const Instruction& instruction) {
    return mappedAddressOf(instruction) != nullptr;
  });
}

}  // namespace cudamem::pass
