#include "bounds/function_checks.h"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/ADT/Statistic.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Transforms/Scalar/ADCE.h>
#include <llvm/Transforms/Scalar/EarlyCSE.h>
#include <llvm/Transforms/Utils/Local.h>
#include <llvm/Transforms/Utils/PromoteMemToReg.h>

#include "bounds/block_exits.h"
#include "bounds/check.h"
#include "bounds/coverage.h"
#include "bounds/device_heap.h"
#include "bounds/device_library.h"
#include "bounds/fault_notes.h"
#include "bounds/guards.h"
#include "bounds/handle_checks.h"
#include "bounds/lifetimes.h"
#include "bounds/loop_ranges.h"
#include "bounds/matrix_checks.h"
#include "bounds/repeats.h"
#include "bounds/scopes.h"
#include "bounds/shared_watch.h"
#include "bounds/stack_depth.h"
#include "bounds/traps.h"
#include "bounds/warpgroups.h"
#include "prove/infer_pointers.h"

#define DEBUG_TYPE "cudamem"

using namespace llvm;

namespace cudamem::pass {
namespace {

ALWAYS_ENABLED_STATISTIC(testedByLoop, "Accesses that one test before their loop covers");

// Without optimisation every pointer goes through a stack slot and would lose its origin there.
// Floating-point slots stay: in registers, more multiplications would be fused and results change.
void promoteSlots(Function& function) {
  SmallVector<AllocaInst*> slots;
  for (Instruction& instruction : function.getEntryBlock()) {
    auto* slot = dyn_cast<AllocaInst>(&instruction);
    if (slot != nullptr && slot->getAllocatedType()->isIntOrPtrTy() && isAllocaPromotable(slot)) {
      slots.push_back(slot);
    }
  }
  DominatorTree tree(function);
  PromoteMemToReg(slots, tree);
}

// A call cannot be skipped because the source of a by-value argument is bad, but a copy can.
void copyByValueArguments(Function& function) {
  for (Instruction& instruction : instructions(function)) {
    auto* call = dyn_cast<CallInst>(&instruction);
    if (call == nullptr || !call->hasByValArgument()) continue;
    for (const Access& access : accessesOf(*call).list) {
      if (isPlainlyInside(access)) continue;
      const unsigned operand = access.addressOperand;
      IRBuilder<> builder(&function.getEntryBlock().front());
      AllocaInst* slot = builder.CreateAlloca(call->getParamByValType(operand));
      slot->setAlignment(std::max(slot->getAlign(), call->getParamAlign(operand).valueOrOne()));
      builder.SetInsertPoint(call);
      copyFacts(*call, *builder.CreateMemCpy(slot, slot->getAlign(), access.address(),
                                             access.alignment, access.sizeBytes));
      call->setArgOperand(operand, slot);
    }
  }
}

BoundsValues boundsToPass(CheckCollector& collector, Value* pointer, bool mayBeWritten) {
  BoundsValues bounds = collector.bounds().boundsOf(pointer, abi::Space::Unknown);
  // Bounds cannot say "read only". The table can, so send the receiver there.
  if (mayBeWritten &&
      collector.origins().originOf(pointer, abi::Space::Unknown).space == abi::Space::Constant) {
    bounds.size = Constant::getNullValue(bounds.size->getType());
  }
  return bounds;
}

void fillCall(CallInst& call, CheckCollector& collector) {
  const Function& callee = *call.getCalledFunction();
  const unsigned added = firstAddedParameter(callee);
  call.setArgOperand(added, collector.bounds().launchTag());
  call.setArgOperand(added + kCallerPart, collector.bounds().callerAt(call));
  call.setArgOperand(added + kScopePart, collector.bounds().scope());
  call.setArgOperand(added + kDepthPart, collector.bounds().depth());
  for (unsigned index = 0; index < added; ++index) {
    const std::optional<unsigned> first = boundsParameter(callee, index);
    if (!first) continue;
    const BoundsValues bounds =
        boundsToPass(collector, call.getArgOperand(index), !call.onlyReadsMemory(index));
    call.setArgOperand(*first, bounds.base);
    call.setArgOperand(*first + 1, bounds.size);
    call.setArgOperand(*first + 2, bounds.variable);
  }
}

void passBounds(Function& function, CheckCollector& collector) {
  for (Instruction* instruction : to_vector(make_pointer_range(instructions(function)))) {
    if (auto* exit = dyn_cast<ReturnInst>(instruction)) {
      if (Value* pointer = returnedPointer(*exit)) {
        setReturnedBounds(*exit, boundsToPass(collector, pointer, true));
      }
    } else if (callsCheckedVersion(*instruction)) {
      fillCall(*cast<CallInst>(instruction), collector);
    }
  }
}

void tidy(Function& function, Effort effort) {
  FunctionAnalysisManager analyses;
  PassBuilder().registerFunctionAnalyses(analyses);
  FunctionPassManager passes;
  if (effort == Effort::Optimised) passes.addPass(EarlyCSEPass());
  passes.addPass(ADCEPass());
  passes.run(function, analyses);
}

// Such an access is judged with bounds of no size, by the table.
bool writesConstant(const CallInst& call) {
  const auto* size = isCallTo(call, LibraryFunction::Judge)
                         ? dyn_cast<Constant>(call.getArgOperand(call.arg_size() - 1))
                         : nullptr;
  return size != nullptr && size->isNullValue() &&
         !isCallTo(*call.getArgOperand(call.arg_size() - 2), LibraryFunction::Watch);
}

CheckedSummary summarise(const Function& function) {
  CheckedSummary summary;
  for (const Instruction& instruction : instructions(function)) {
    const auto* call = dyn_cast<CallInst>(&instruction);
    if (call == nullptr || call->isInlineAsm()) continue;
    const Function* callee = call->getCalledFunction();
    const bool leadsToChecks = callee == nullptr || isCheckedVersion(*callee) ||
                               callee->isInterposable() ||
                               (callee->isVarArg() && !callee->isDeclaration());
    summary.checksAnything |= leadsToChecks || isLibraryCall(*call);
    summary.readsTable |= leadsToChecks || isCallTo(*call, LibraryFunction::Lookup) ||
                          isCallTo(*call, LibraryFunction::Find) ||
                          isCallTo(*call, LibraryFunction::JudgeTile) ||
                          isCallTo(*call, LibraryFunction::Free) || writesConstant(*call);
  }
  return summary;
}

}  // namespace

CheckedSummary checkFunction(CheckedFunction checked, const SourceMarks& marks, SiteTable& sites) {
  Function& function = checked.function;
  const Effort effort = checked.options.effort;
  if (checked.isLean()) cutAfterEnds(function);
  // Nothing may lead to the restart yet.
  if (checked.restart == nullptr) removeUnreachableBlocks(function);
  if (effort == Effort::Unoptimised) {
    promoteSlots(function);
    inferPointers(function);
  }
  copyByValueArguments(function);
  dropRegisterMoves(function);
  if (checked.variant == abi::Variant::Full) addWatchedBody(function);
  guardAgainstExits(checked, marks, sites);
  markExpiredPointers(function);
  checked.scope = buildScope(checked, sites);
  if (checked.needsSimpleChecks) {
    judgeRepeatsOnce(checked, marks, sites);
  } else if (effort == Effort::Optimised && checked.options.useProofs) {
    testedByLoop += versionLoops(checked, marks, sites);
  }

  CheckCollector collector(checked, marks, sites);
  trackDeviceHeap(function, collector.bounds(), marks, sites);
  recordTraps(function, collector.bounds(), marks, sites);
  checkHandleAccesses(checked, collector, marks, sites);
  checkMatrices(checked, collector.bounds(), marks, sites);
  if (!checked.takesBounds())
    remarkOnGaps(function, collector.origins(), marks, checked.options.systemFolders);
  passBounds(function, collector);
  std::vector<std::pair<BasicBlock*, std::vector<Check>>> blocks;
  for (BasicBlock* block : post_order(&function)) {
    blocks.emplace_back(
        block, collector.collect(*block, [](const Access&, const Origin&) { return true; }));
  }
  for (const auto& [block, checks] : blocks)
    emitChecks(*block, checks, collector.origins(), effort);
  guardRecursiveCalls(function, collector.bounds(), marks, sites);

  tidy(function, effort);
  expandNotes(function);
  sinkLookups(function);
  return summarise(function);
}

}  // namespace cudamem::pass
