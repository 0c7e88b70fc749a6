#include "bounds/traps.h"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicsNVPTX.h>
#include <llvm/Transforms/Utils/Local.h>

#include "analysis/ptx_accesses.h"
#include "bounds/device_library.h"

using namespace llvm;

namespace cudamem::pass {
namespace {

bool isAssertion(const CallInst& call) {
  return call.getCalledOperand()->getName() == "__assertfail";
}

bool isExit(const CallInst& call) {
  return call.getIntrinsicID() == Intrinsic::nvvm_exit || isInlinePtxOnly(call, "exit");
}

// Without optimisation the text is the argument of a wrapper, and is at hand only in its caller.
bool callsAssertionWrapper(const CallInst& call) {
  return call.getCalledOperand()->getName().starts_with("_ZL13__assert_fail") ||
         call.getCalledOperand()->getName() == "__assert_fail";
}

}  // namespace

bool isTrap(const Instruction& instruction) {
  const auto* call = dyn_cast<CallInst>(&instruction);
  if (call == nullptr) return false;
  if (isAssertion(*call)) return !call->getFunction()->getName().contains("__assert_fail");
  return call->getIntrinsicID() == Intrinsic::trap || callsAssertionWrapper(*call) ||
         isInlinePtxOnly(*call, "trap");
}

void recordTraps(Function& function, BoundsBuilder& bounds, const SourceMarks& marks,
                 SiteTable& sites) {
  for (Instruction* trap :
       to_vector(make_filter_range(make_pointer_range(instructions(function)),
                                   [](Instruction* i) { return isTrap(*i); }))) {
    const AccessFacts facts = marks.factsOf(*trap);
    if (facts.isExempt) continue;
    auto& call = cast<CallInst>(*trap);
    StringRef assertion;
    if (call.arg_size() != 0) getConstantStringInfo(call.getArgOperand(0), assertion);
    IRBuilder<> builder(trap);
    callLibrary(
        builder, LibraryFunction::Trap,
        {builder.getInt32(sites.addSite({.place = facts.places[0], .what = assertion.str()})),
         bounds.launchTag(), bounds.caller()});
  }
}

void cutAfterEnds(Function& function) {
  for (BasicBlock& block : function) {
    const auto end = find_if(block, [](const Instruction& instruction) {
      return isTrap(instruction) ||
             (isa<CallInst>(instruction) && isExit(cast<CallInst>(instruction)));
    });
    if (end == block.end() || isa<UnreachableInst>(end->getNextNode())) continue;
    changeToUnreachable(end->getNextNode());
  }
}

bool beginsAbnormalEnd(const Instruction& instruction) {
  const auto* call = dyn_cast<CallInst>(&instruction);
  if (call == nullptr || !(isExit(*call) || isCallTo(*call, LibraryFunction::Trap))) return false;
  const BasicBlock& block = *call->getParent();
  const auto isAtHand = [&](const Value* value) {
    const auto* load = dyn_cast<LoadInst>(value);
    return !isa<Instruction>(value) || (load != nullptr && load->getParent()->isEntryBlock() &&
                                        load->hasMetadata(LLVMContext::MD_nosanitize));
  };
  return isa<UnreachableInst>(block.getTerminator()) &&
         std::all_of(call->getIterator(), block.end(), [&](const Instruction& rest) {
           return all_of(rest.operand_values(), isAtHand);
         });
}

}  // namespace cudamem::pass
