#include "analysis/waiting_loops.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/PostDominators.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicsNVPTX.h>
#include <llvm/IR/PatternMatch.h>

#include "analysis/accesses.h"
#include "analysis/ptx_accesses.h"
#include "ir/checked_calls.h"
#include "ir/functions.h"

using namespace llvm;
using namespace llvm::PatternMatch;

namespace cudamem::pass {
namespace {

bool othersMayWrite(const Access& access) {
  if (access.space == abi::Space::Shared || access.what == "mbarrier") return false;
  const Value* object = getUnderlyingObject(access.address());
  return !isa<AllocaInst>(object) && (!object->getType()->isPointerTy() ||
                                      object->getType()->getPointerAddressSpace() != kSharedSpace);
}

// A ticket from a counter, or a compare-and-swap that is tried again with what it found.
bool progressesAlone(Instruction& instruction) {
  if (auto* update = dyn_cast<AtomicRMWInst>(&instruction)) {
    return update->getOperation() == AtomicRMWInst::Add &&
           match(update->getValOperand(), m_StrictlyPositive());
  }
  auto* exchange = dyn_cast<AtomicCmpXchgInst>(&instruction);
  auto* expected = exchange != nullptr ? dyn_cast<PHINode>(exchange->getCompareOperand()) : nullptr;
  return expected != nullptr && expected != exchange->getNewValOperand() &&
         any_of(expected->incoming_values(), [&](Value* value) {
           return match(value, m_ExtractValue<0>(m_Specific(exchange)));
         });
}

bool readsWhatOthersWrite(Instruction& instruction) {
  const Accesses accesses = accessesOf(instruction);
  return !accesses.uncheckedReason.empty() || any_of(accesses.list, [](const Access& access) {
    return access.kind != abi::AccessKind::Write && othersMayWrite(access);
  });
}

// Whether it gives a value that another block or the host may have changed since the last time.
bool isPoll(Instruction& instruction) {
  const auto* call = dyn_cast<CallInst>(&instruction);
  const bool isFresh = instruction.isVolatile() || instruction.isAtomic() ||
                       (call != nullptr && (call->isInlineAsm() || isa<IntrinsicInst>(call)) &&
                        call->mayHaveSideEffects());
  return isFresh && !instruction.use_empty() && !progressesAlone(instruction) &&
         readsWhatOthersWrite(instruction);
}

bool spinsInPtx(Instruction& instruction) {
  const auto* call = dyn_cast<CallInst>(&instruction);
  return call != nullptr && call->isInlineAsm() && inlinePtxHasBranches(*call) &&
         readsWhatOthersWrite(instruction);
}

// After one, an ordinary load polls too.
bool isFence(const Instruction& instruction) {
  const auto* call = dyn_cast<CallInst>(&instruction);
  if (call == nullptr) return isa<FenceInst>(instruction);
  return is_contained({Intrinsic::nvvm_membar_gl, Intrinsic::nvvm_membar_sys},
                      call->getIntrinsicID()) ||
         isInlinePtxOnly(*call, "fence") || isInlinePtxOnly(*call, "membar");
}

bool callsIndirectly(const Instruction& instruction) {
  return isa<CallInst>(instruction) && cast<CallInst>(instruction).isIndirectCall();
}

// Some functions, and all that may lead to them.
class Reach {
 public:
  Reach(Module& module, const DeviceOptions& options, function_ref<bool(Function&)> isTarget)
      : hasPointee_(!options.isWholeProgram) {
    for (Function& function : module) {
      if (isInOtherModule(function) || (!function.isDeclaration() && isTarget(function))) {
        add(function);
      }
    }
    // Callees tend to follow their callers.
    for (size_t before = ~size_t{0}; std::exchange(before, members_.size()) != members_.size();) {
      for (Function& function : reverse(module)) {
        if (!members_.contains(&function) &&
            any_of(instructions(function), [&](const Instruction& i) { return leadsThere(i); })) {
          add(function);
        }
      }
    }
  }

  [[nodiscard]] bool leadsThere(const Instruction& instruction) const {
    if (hasPointee_ && callsIndirectly(instruction)) return true;
    return any_of(instruction.operand_values(), [&](const Value* operand) {
      return members_.contains(dyn_cast<Function>(operand));
    });
  }
  [[nodiscard]] const FunctionSet& members() const { return members_; }

 private:
  void add(const Function& function) {
    members_.insert(&function);
    hasPointee_ |= function.getCallingConv() != CallingConv::PTX_Kernel &&
                   function.hasAddressTaken(nullptr, false, true, /*IgnoreLLVMUsed=*/true);
  }

  FunctionSet members_;
  bool hasPointee_;  // A function pointer may name a member.
};

// Follows polled values through one loop: by use, through memory, and by the branches they decide.
class PollFlow {
 public:
  PollFlow(const Loop& loop, const PostDominatorTree& joins) : loop_(loop), joins_(joins) {}

  bool decidesExit(ArrayRef<Instruction*> polls) {
    reached_.insert_range(polls);
    for (size_t next = 0; next < reached_.size(); ++next) {
      const Instruction& instruction = *reached_[next];
      if (instruction.isTerminator()) {
        if (loop_.isLoopExiting(instruction.getParent())) return true;
        followBranch(*instruction.getParent());
      }
      for (const User* user : instruction.users()) reach(*cast<Instruction>(user));
      if (const auto* store = dyn_cast<StoreInst>(&instruction)) {
        followMemory(store->getPointerOperand());
      } else if (isa<CallInst>(instruction) && instruction.mayWriteToMemory()) {
        for (const Value* argument : cast<CallInst>(instruction).args()) followMemory(argument);
      }
    }
    return false;
  }

 private:
  // Null stands for all memory that is no variable.
  static const Value* variableOf(const Value* pointer) {
    const Value* object = getUnderlyingObject(pointer);
    return isa<AllocaInst, GlobalVariable>(object) ? object : nullptr;
  }

  void reach(const Instruction& instruction) {
    if (loop_.contains(&instruction)) reached_.insert(&instruction);
  }

  void followMemory(const Value* pointer) {
    if (!pointer->getType()->isPointerTy()) return;
    const Value* variable = variableOf(pointer);
    // A value that goes through global memory needs a poll to come back.
    if (variable == nullptr || !written_.insert(variable).second) return;
    for (const BasicBlock* block : loop_.blocks()) {
      for (const Instruction& reader : *block) {
        if (reader.mayReadFromMemory() && any_of(reader.operand_values(), [&](const Value* from) {
              return from->getType()->isPointerTy() && variableOf(from) == variable;
            })) {
          reach(reader);
        }
      }
    }
  }

  // All that happens before the branch's paths meet again depends on it.
  void followBranch(const BasicBlock& from) {
    if (from.getSingleSuccessor() != nullptr) return;
    const BasicBlock* join = joins_.getNode(&from)->getIDom()->getBlock();
    SetVector<const BasicBlock*> blocks(succ_begin(&from), succ_end(&from));
    for (size_t next = 0; next < blocks.size(); ++next) {
      const BasicBlock* block = blocks[next];
      for (const PHINode& phi : block->phis()) reach(phi);
      if (block == join || !loop_.contains(block)) continue;
      for (const Instruction& instruction : *block) reach(instruction);
      blocks.insert_range(successors(block));
    }
  }

  const Loop& loop_;
  const PostDominatorTree& joins_;
  SetVector<const Instruction*> reached_;
  SmallPtrSet<const Value*, 8> written_;
};

bool hasWaitingLoop(Function& function, const Reach& polling) {
  const DominatorTree tree(function);
  const LoopInfo loops(tree);
  if (any_of(loops, [](const Loop* loop) { return loop->hasNoExitBlocks(); })) return true;
  if (!polling.members().contains(&function)) return false;
  if (any_of(instructions(function), spinsInPtx)) return true;
  const PostDominatorTree joins(function);
  return any_of(loops.getLoopsInPreorder(), [&](const Loop* loop) {
    const bool hasFence =
        any_of(loop->blocks(), [](const BasicBlock* block) { return any_of(*block, isFence); });
    SmallVector<Instruction*> polls;
    for (BasicBlock* block : loop->blocks()) {
      for (Instruction& instruction : *block) {
        if (isPoll(instruction) || polling.leadsThere(instruction) ||
            (hasFence && isa<LoadInst>(instruction) && readsWhatOthersWrite(instruction))) {
          polls.push_back(&instruction);
        }
      }
    }
    return PollFlow(*loop, joins).decidesExit(polls);
  });
}

}  // namespace

FunctionSet functionsThatMayWait(Module& module, const DeviceOptions& options) {
  const Reach polling(module, options, [](Function& function) {
    return any_of(instructions(function), [](Instruction& instruction) {
      return isPoll(instruction) || spinsInPtx(instruction) || isFence(instruction);
    });
  });
  return Reach(module, options,
               [&](Function& function) { return hasWaitingLoop(function, polling); })
      .members();
}

}  // namespace cudamem::pass
