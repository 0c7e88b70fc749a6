#include "variants/register_pressure.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/CFG.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

#include "variants/unlikely_edges.h"

using namespace llvm;

namespace cudamem::pass {
namespace {

using Values = SmallPtrSet<const Instruction*, 16>;

// The value whose register holds this one, or null if it needs none.
const Instruction* holderOf(const Value* value) {
  const auto* instruction = dyn_cast<Instruction>(value);
  if (instruction == nullptr || isa<AllocaInst>(instruction)) return nullptr;
  const auto* element = dyn_cast<GetElementPtrInst>(instruction);
  if (isa<CastInst, FreezeInst>(instruction) ||
      (element != nullptr && element->hasAllConstantIndices())) {
    return holderOf(instruction->getOperand(0));
  }
  if (const auto* load = dyn_cast<LoadInst>(instruction)) {
    const auto* parameter = dyn_cast<Argument>(getUnderlyingObject(load->getPointerOperand()));
    if (parameter != nullptr && parameter->hasByValAttr()) return nullptr;
  }
  const auto* call = dyn_cast<IntrinsicInst>(instruction);
  return call != nullptr && call->arg_empty() ? nullptr : instruction;
}

unsigned wordsOf(const Instruction* value) {
  Type* type = value->getType();
  if (!type->isSized() || type->isIntegerTy(1)) return 0;
  return divideCeil(value->getDataLayout().getTypeStoreSize(type).getFixedValue(),
                    sizeof(uint32_t));
}

DenseMap<const BasicBlock*, Values> liveAtEnds(const Function& function) {
  DenseMap<const BasicBlock*, Values> live;
  for (const Instruction& user : instructions(function)) {
    for (const Use& use : user.operands()) {
      const Instruction* value = holderOf(use);
      if (value == nullptr) continue;
      SmallVector<const BasicBlock*> pending;
      if (const auto* phi = dyn_cast<PHINode>(&user)) {
        pending.push_back(phi->getIncomingBlock(use));
      } else if (value->getParent() != user.getParent()) {
        append_range(pending, predecessors(user.getParent()));
      }
      while (!pending.empty()) {
        const BasicBlock* block = pending.pop_back_val();
        if (live[block].insert(value).second && block != value->getParent())
          append_range(pending, predecessors(block));
      }
    }
  }
  return live;
}

unsigned pressureIn(const BasicBlock& block, Values live) {
  unsigned words = 0;
  for (const Instruction* value : live) words += wordsOf(value);
  unsigned most = words;
  for (const Instruction& instruction : reverse(block)) {
    if (isa<PHINode>(instruction)) break;
    if (live.erase(&instruction)) words -= wordsOf(&instruction);
    for (const Value* operand : instruction.operand_values()) {
      const Instruction* value = holderOf(operand);
      if (value != nullptr && live.insert(value).second) words += wordsOf(value);
    }
    most = std::max(most, words);
  }
  return most;
}

}  // namespace

unsigned registerPressureOf(const Function& kernel) {
  const DenseMap<const BasicBlock*, Values> live = liveAtEnds(kernel);
  unsigned most = 0;
  SetVector<const BasicBlock*> usual;
  usual.insert(&kernel.getEntryBlock());
  for (size_t next = 0; next < usual.size(); ++next) {
    const BasicBlock* block = usual[next];
    most = std::max(most, pressureIn(*block, live.lookup(block)));
    const std::optional<unsigned> unlikely = unlikelySideOf(*block->getTerminator());
    for (const auto [side, successor] : enumerate(successors(block))) {
      if (side != unlikely) usual.insert(successor);
    }
  }
  return most;
}

}  // namespace cudamem::pass
