#include "bounds/shared_watch.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicsNVPTX.h>
#include <llvm/IR/ReplaceConstant.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include "analysis/accesses.h"
#include "analysis/pointer_origin.h"
#include "analysis/ptx_accesses.h"
#include "bounds/bounds.h"
#include "bounds/device_library.h"
#include "ir/pointer_marks.h"

using namespace llvm;

namespace cudamem::pass {
namespace {

constexpr char kWatchedAttribute[] = "cudamem-watched";
// Each becomes a call, in a program that may never set the option.
constexpr size_t kMaxAccesses = 200;
constexpr size_t kMaxFollowed = 16;

void addSharedVariables(Value* value, SetVector<Constant*>& variables) {
  if (auto* global = dyn_cast<GlobalVariable>(value)) {
    const Root root = *variableAt(*global, global->getDataLayout());
    if (root.space == abi::Space::Shared && root.kind != kUnbounded) variables.insert(global);
  } else if (auto* folded = dyn_cast<ConstantExpr>(value)) {
    for (Value* operand : folded->operand_values()) addSharedVariables(operand, variables);
  }
}

// Other blocks and the copy engines could write before the poison does.
bool keepsSharedToItself(const Function& function, SmallPtrSetImpl<const Function*>& seen) {
  return !seen.insert(&function).second ||
         all_of(instructions(function), [&](const Instruction& i) {
           const auto* call = dyn_cast<CallInst>(&i);
           if (call == nullptr) return true;
           const auto* assembly = dyn_cast<InlineAsm>(call->getCalledOperand());
           const Function* callee = call->getCalledFunction();
           if (assembly == nullptr && (callee == nullptr || callee->isInterposable())) return false;
           if (assembly == nullptr && !callee->isIntrinsic())
             return keepsSharedToItself(*callee, seen);
           const StringRef text =
               assembly != nullptr ? assembly->getAsmString() : callee->getName();
           return none_of(std::array{"bulk", "cluster", "mapa", "wgmma", "tcgen05"},
                          [&](StringRef word) { return text.contains(word); });
         });
}

bool canCopy(Function& kernel) {
  size_t accesses = 0;
  for (Instruction& instruction : instructions(kernel)) {
    const auto* call = dyn_cast<CallInst>(&instruction);
    if (call != nullptr &&
        (call->cannotDuplicate() || (call->isInlineAsm() && inlinePtxLeavesState(*call)))) {
      return false;
    }
    accesses += count_if(accessesOf(instruction).list, std::not_fn(isPlainlyInside));
  }
  return accesses <= kMaxAccesses;
}

// Compilers load ahead of the test that guards a load, and then choose whether to use the value.
bool mayBeDiscarded(const Access& read) {
  const bool mayBeHoisted = isa<Constant>(read.address());
  SmallSetVector<const Value*, kMaxFollowed> values;
  values.insert(read.instruction);
  for (size_t next = 0; next < values.size(); ++next) {
    for (const Use& use : values[next]->uses()) {
      const auto* user = cast<Instruction>(use.getUser());
      const bool isChoice = (isa<SelectInst>(user) && use.getOperandNo() != 0) ||
                            (mayBeHoisted && isa<PHINode>(user)) ||
                            (user->isBitwiseLogicOp() && user->getType()->isIntegerTy(1));
      if (isChoice) continue;
      if (user->mayReadOrWriteMemory() || user->isTerminator() || values.size() == kMaxFollowed)
        return false;
      values.insert(user);
    }
  }
  return true;
}

// Leaves only the variables in the entry block, and returns the block after it.
BasicBlock* splitOffBody(Function& kernel) {
  BasicBlock& entry = kernel.getEntryBlock();
  Instruction* first = &*entry.getFirstNonPHIOrDbgOrAlloca();
  for (Instruction& instruction :
       make_early_inc_range(make_range(first->getIterator(), entry.end()))) {
    auto* slot = dyn_cast<AllocaInst>(&instruction);
    if (slot != nullptr && slot->isStaticAlloca()) slot->moveBefore(first->getIterator());
  }
  return entry.splitBasicBlock(first, "cudamem.body");
}

SmallVector<BasicBlock*> copyBlocksAfterEntry(Function& kernel) {
  ValueToValueMapTy map;
  SmallVector<BasicBlock*> copies;
  for (BasicBlock* block : to_vector(make_pointer_range(drop_begin(kernel)))) {
    map[block] = copies.emplace_back(CloneBasicBlock(block, map, ".watched", &kernel));
  }
  remapInstructionsInBlocks(copies, map);
  for (BasicBlock* copy : copies) {
    for (Instruction& instruction : *copy) {
      const std::optional<Access> read = loadOf(instruction);
      if (read && mayBeDiscarded(*read)) allowUnwrittenBytes(instruction);
    }
  }
  return copies;
}

Value* sizeOf(IRBuilderBase& builder, const Constant& variable) {
  const Root root = *variableAt(variable, builder.GetInsertBlock()->getDataLayout());
  return root.kind == kVariable ? builder.getInt32(root.sizeBytes)
                                : static_cast<Value*>(builder.CreateIntrinsic(
                                      Intrinsic::nvvm_read_ptx_sreg_dynamic_smem_size, {}));
}

}  // namespace

void addWatchedBody(Function& kernel) {
  SetVector<Constant*> variables;
  for (Instruction& instruction : instructions(kernel)) {
    for (Value* operand : instruction.operand_values()) addSharedVariables(operand, variables);
  }
  SmallPtrSet<const Function*, 8> seen;
  if (variables.empty() || kernel.hasFnAttribute("nvvm.cluster_dim") || !canCopy(kernel) ||
      !keepsSharedToItself(kernel, seen)) {
    return;
  }
  kernel.addFnAttr(kWatchedAttribute);
  BasicBlock* body = splitOffBody(kernel);
  const SmallVector<BasicBlock*> copies = copyBlocksAfterEntry(kernel);
  convertUsersOfConstantsToInstructions(variables.getArrayRef(), &kernel,
                                        /*RemoveDeadConstants=*/false);

  const SmallPtrSet<BasicBlock*, 32> watched(from_range, copies);
  IRBuilder<> builder(BasicBlock::Create(kernel.getContext(), "cudamem.watch", &kernel, copies[0]));
  for (Constant* variable : variables) {
    callLibrary(
        builder, LibraryFunction::Poison,
        {genericAddress(builder, variable, abi::Space::Shared), sizeOf(builder, *variable)});
    Value* mark = emitMark(builder, PointerMark::Watched, variable);
    for (Use& use : make_early_inc_range(variable->uses())) {
      const auto* user = dyn_cast<Instruction>(use.getUser());
      if (user != nullptr && watched.contains(user->getParent())) use.set(mark);
    }
  }
  builder.CreateIntrinsic(Intrinsic::nvvm_barrier_cta_sync_aligned_all, {builder.getInt32(0)});
  BasicBlock* prologue = builder.CreateBr(copies[0])->getParent();

  Instruction* end = kernel.getEntryBlock().getTerminator();
  builder.SetInsertPoint(end);
  ReplaceInstWithInst(
      end, BranchInst::Create(prologue, body, callLibrary(builder, LibraryFunction::Watches, {})));
}

bool hasWatchedBody(const Function& kernel) { return kernel.hasFnAttribute(kWatchedAttribute); }

}  // namespace cudamem::pass
