#include "function_checks.h"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Transforms/Scalar/ADCE.h>
#include <llvm/Transforms/Scalar/EarlyCSE.h>
#include <llvm/Transforms/Utils/Local.h>
#include <llvm/Transforms/Utils/PromoteMemToReg.h>

#include "check.h"
#include "coverage.h"
#include "device_heap.h"
#include "device_library.h"
#include "fault_notes.h"
#include "loop_ranges.h"
#include "scopes.h"
#include "settings.h"
#include "traps.h"

using namespace llvm;

namespace cudamem::pass {
namespace {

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
      SourceMarks::copyFacts(*call, *builder.CreateMemCpy(slot, slot->getAlign(), access.address(),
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
  const unsigned context = contextParameter(callee);
  call.setArgOperand(context, collector.bounds().context());
  call.setArgOperand(context + kCallerPart, collector.bounds().callerAt(call));
  call.setArgOperand(context + kScopePart, collector.bounds().scope());
  for (unsigned index = 0; index < context; ++index) {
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
    } else if (auto* call = dyn_cast<CallInst>(instruction);
               call != nullptr && call->getCalledFunction() != nullptr &&
               isCheckedVersion(*call->getCalledFunction())) {
      fillCall(*call, collector);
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
  return size != nullptr && size->isNullValue();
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
                          isCallTo(*call, LibraryFunction::Free) || writesConstant(*call);
  }
  return summary;
}

}  // namespace

CheckedSummary checkFunction(CheckedFunction checked, const SourceMarks& marks, SiteTable& sites,
                             Effort effort) {
  Function& function = checked.function;
  if (checked.variant == Variant::Lean) cutAfterEnds(function);
  removeUnreachableBlocks(function);
  if (effort == Effort::Unoptimised) promoteSlots(function);
  copyByValueArguments(function);
  checked.scope = buildScope(checked, sites);
  if (effort == Effort::Optimised && proofsAreOn()) versionLoops(checked, marks, sites);

  CheckCollector collector(checked, marks, sites);
  trackDeviceHeap(function, collector.bounds(), marks, sites);
  recordTraps(function, collector.bounds(), marks, sites);
  if (!checked.isTwin()) remarkOnGaps(function, collector.origins(), marks);
  passBounds(function, collector);
  std::vector<std::pair<BasicBlock*, std::vector<Check>>> blocks;
  for (BasicBlock* block : post_order(&function)) {
    blocks.emplace_back(
        block, collector.collect(*block, [](const Access&, const Origin&) { return true; }));
  }
  for (const auto& [block, checks] : blocks)
    emitChecks(*block, checks, collector.origins(), effort);

  tidy(function, effort);
  expandNotes(function);
  sinkLookups(function);
  return summarise(function);
}

}  // namespace cudamem::pass
