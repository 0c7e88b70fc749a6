#include "variants/inlined_calls.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/ADT/Statistic.h>
#include <llvm/Analysis/CaptureTracking.h>
#include <llvm/Analysis/InlineCost.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include <map>

#include "analysis/accesses.h"
#include "analysis/pointer_origin.h"
#include "bounds/traps.h"
#include "ir/checked_calls.h"
#include "ir/functions.h"
#include "variants/check_budget.h"
#include "variants/pointer_slots.h"
#include "variants/sealed_arithmetic.h"

#define DEBUG_TYPE "cudamem"

using namespace llvm;

namespace cudamem::pass {
namespace {

ALWAYS_ENABLED_STATISTIC(inlinedCalls, "Calls inlined for the checked variants");

// What inlining may add to one function, and to all the kernels of a module.
constexpr size_t kFunctionBudgetInstructions = 6000;
constexpr size_t kModuleBudgetInstructions = 24000;
// Each copy of a callee has a frame of its own.
constexpr uint64_t kFrameBytesPerInstruction = 8;

bool isRecursive(Function& function) {
  const SetVector<Function*> reached = reachedFrom(function);
  return any_of(function.users(), [&](User* user) {
    auto* call = dyn_cast<CallInst>(user);
    return call != nullptr && call->getCalledFunction() == &function &&
           reached.contains(call->getFunction());
  });
}

// Reserved names are those of libdevice's slow paths and of the toolkit's wrappers.
bool isCandidate(Function& callee) {
  return !callee.isDeclaration() && !callee.isInterposable() && !callee.isVarArg() &&
         !callee.hasOptNone() && !callee.doesNotReturn() &&
         !callee.hasFnAttribute(Attribute::Cold) && !callee.getName().starts_with("__") &&
         !isKernel(callee) && !isExempt(callee) && isInlineViable(callee).isSuccess() &&
         !isRecursive(callee);
}

// Whether it can be seen to reach a local variable, among others.
bool isLocalAtomic(const Access& access) {
  if (access.kind != abi::AccessKind::Atomic) return false;
  PointerOrigins origins(*access.instruction->getFunction(), nullptr);
  SetVector<Value*> bases;
  bases.insert(origins.baseOf(access.address(), access.space));
  for (size_t next = 0; next < bases.size(); ++next) {
    if (origins.isJoin(bases[next], access.space)) {
      for (Value* arm : joinedValues(bases[next])) bases.insert(origins.baseOf(arm, access.space));
    } else if (origins.rootOf(bases[next], access.space).space == abi::Space::Local) {
      return true;
    }
  }
  return false;
}

// Whether the checks judge something in it by the fact that it is a function of its own.
bool needsOwnFrame(Function& callee) {
  return any_of(instructions(callee), [](Instruction& instruction) {
    // Such a variable may be used after the return.
    if (const auto* slot = dyn_cast<AllocaInst>(&instruction)) {
      return !slot->isStaticAlloca() || PointerMayBeCaptured(slot, /*ReturnCaptures=*/true);
    }
    return any_of(accessesOf(instruction).list, [&](const Access& access) {
      // Its caller may have rounded a byte's address down to this word.
      return (isCompareAndSwap(instruction) && access.constantSize() == sizeof(uint32_t) &&
              isa<Argument>(access.address()->stripPointerCasts())) ||
             isLocalAtomic(access);
    });
  });
}

// Only the call keeps such a loop reading.
bool polls(const CallInst& call, const Function& callee, const Loop* loop) {
  return loop != nullptr && loop->hasLoopInvariantOperands(&call) &&
         none_of(instructions(callee), std::mem_fn(&Instruction::mayWriteToMemory));
}

// Under the same subprogram, by which marks know their frames.
Function* cloneOf(Function& function) {
  ValueToValueMapTy map;
  if (DISubprogram* scope = function.getSubprogram()) map.MD()[scope].reset(scope);
  return CloneFunction(&function, map);
}

// At the call's line, which is where a bad source is reported.
Value* copyByValue(CallInst& call, unsigned index) {
  AllocaInst* slot = IRBuilder<>(&call.getFunction()->getEntryBlock().front())
                         .CreateAlloca(call.getParamByValType(index));
  const MaybeAlign alignment = call.getParamAlign(index);
  slot->setAlignment(std::max(slot->getAlign(), alignment.valueOrOne()));
  IRBuilder<>(&call).CreateMemCpy(slot, slot->getAlign(), call.getArgOperand(index), alignment,
                                  *slot->getAllocationSize(call.getDataLayout()));
  return slot;
}

void inlineCall(CallInst& call, Function& copy) {
  IRBuilder<> builder(&call);
  SmallVector<Value*> arguments;
  // The inliner would fold a constant's faulty use away.
  SmallVector<Instruction*> constants;
  for (const auto [index, operand] : enumerate(call.args())) {
    Value* argument = call.isByValArgument(index) ? copyByValue(call, index) : operand.get();
    if (isa<Constant>(argument)) {
      argument = constants.emplace_back(builder.Insert(new FreezeInst(argument)));
    }
    arguments.push_back(argument);
  }
  CallInst* bare = builder.CreateCall(&copy, arguments);
  call.replaceAllUsesWith(bare);
  call.eraseFromParent();
  InlineFunctionInfo info;
  if (!InlineFunction(*bare, info).isSuccess())
    reportFatalInternalError("cudamem: cannot inline a call; this is our fault");
  for (Instruction* frozen : constants) {
    if (isa<UndefValue>(frozen->getOperand(0))) continue;
    frozen->replaceAllUsesWith(frozen->getOperand(0));
    frozen->eraseFromParent();
  }
  ++inlinedCalls;
}

SmallVector<Access> localAtomicsOf(Function& function) {
  SmallVector<Access> atomics;
  for (Instruction& instruction : instructions(function))
    copy_if(accessesOf(instruction).list, std::back_inserter(atomics), isLocalAtomic);
  return atomics;
}

// Such an atomic faults in a callee, but works where the back end sees the variable.
void hideSpace(const Access& atomic) {
  IRBuilder<> builder(atomic.instruction);
  Value* address = builder.CreateBitOrPointerCast(atomic.address(), builder.getPtrTy());
  Value* never = builder.CreateIsNotNull(emitHiddenZero(*atomic.instruction->getFunction()));
  Value* hidden = builder.CreateSelect(never, Constant::getNullValue(address->getType()), address);
  atomic.instruction->setOperand(
      atomic.addressOperand, builder.CreateBitOrPointerCast(hidden, atomic.address()->getType()));
}

}  // namespace

CallInliner::~CallInliner() {
  for (const auto& [callee, copy] : copies_) {
    if (copy.function != nullptr) copy.function->eraseFromParent();
  }
}

CallInliner::Size CallInliner::sizeOf(Function& function) {
  Size size{.instructions = function.getInstructionCount()};
  for (Instruction& instruction : instructions(function)) {
    size.accesses += count_if(accessesOf(instruction).list, std::not_fn(isPlainlyInside));
    if (const auto* slot = dyn_cast<AllocaInst>(&instruction)) {
      size.instructions +=
          slot->getAllocationSize(function.getDataLayout()).value_or(TypeSize::getZero()) /
          kFrameBytesPerInstruction;
    }
  }
  return size;
}

CallInliner::Copy CallInliner::copyOf(Function& callee) {
  if (const auto* known = copies_.find(&callee); known != copies_.end()) return known->second;
  if (!isCandidate(callee) || callee.getInstructionCount() > kFunctionBudgetInstructions)
    return copies_[&callee] = {};
  Function* copy = cloneOf(callee);
  copy->setCallingConv(CallingConv::C);
  copy->setAttributes(copy->getAttributes().removeAttributesAtIndex(callee.getContext(),
                                                                    AttributeList::ReturnIndex));
  for (Argument& parameter : copy->args()) parameter.removeAttr(Attribute::ByVal);
  dropPromises(*copy);
  if (sealArithmetic(*copy)) {
    size_t instructionsLeft = kFunctionBudgetInstructions;
    inlineAll(*copy, chooseCalls(*copy, instructionsLeft));
    const Size size = sizeOf(*copy);
    const bool needsBounds = size.accesses != 0 || copy->getReturnType()->isPointerTy();
    if (needsBounds && !needsOwnFrame(*copy)) return copies_[&callee] = {copy, size};
  }
  copy->eraseFromParent();
  return copies_[&callee] = {};
}

// Those in the deepest loops come first.
SmallVector<CallInst*> CallInliner::chooseCalls(Function& caller, size_t& instructionsLeft) {
  SmallVector<CallInst*> calls;
  for (Instruction& instruction : instructions(caller)) {
    auto* call = dyn_cast<CallInst>(&instruction);
    if (call != nullptr && call->getCalledFunction() != nullptr && !isTrap(*call) &&
        copyOf(*call->getCalledFunction()).function != nullptr) {
      calls.push_back(call);
    }
  }
  if (calls.empty()) return calls;
  const DominatorTree tree(caller);
  const LoopInfo loops(tree);
  std::multimap<unsigned, CallInst*, std::greater<>> byDepth;
  for (CallInst* call : calls) byDepth.emplace(loops.getLoopDepth(call->getParent()), call);
  size_t accesses = sizeOf(caller).accesses;
  SmallVector<CallInst*> chosen;
  for (CallInst* call : make_second_range(byDepth)) {
    const auto [copy, size] = copyOf(*call->getCalledFunction());
    if (size.instructions > instructionsLeft || accesses + size.accesses > kVariantBudgetChecks ||
        approximatesConstant(*call, *copy) ||
        polls(*call, *copy, loops.getLoopFor(call->getParent()))) {
      continue;
    }
    instructionsLeft -= size.instructions;
    accesses += size.accesses;
    chosen.push_back(call);
  }
  return chosen;
}

void CallInliner::inlineAll(Function& caller, ArrayRef<CallInst*> calls) {
  if (calls.empty()) return;
  SmallPtrSet<const Instruction*, 2> ownAtomics;
  for (const Access& atomic : localAtomicsOf(caller)) ownAtomics.insert(atomic.instruction);
  // A null argument must still be followed, and reported.
  caller.addFnAttr(Attribute::NullPointerIsValid);
  for (CallInst* call : calls) inlineCall(*call, *copyOf(*call->getCalledFunction()).function);
  promotePointerSlots(caller);
  for (const Access& atomic : localAtomicsOf(caller)) {
    if (!ownAtomics.contains(atomic.instruction)) hideSpace(atomic);
  }
}

Function* CallInliner::inlineIntoKernel(Function& kernel) {
  const size_t budget =
      std::min(kFunctionBudgetInstructions, kModuleBudgetInstructions - addedInstructions_);
  size_t instructionsLeft = budget;
  const SmallVector<CallInst*> calls = chooseCalls(kernel, instructionsLeft);
  if (calls.empty()) return nullptr;
  Function* before = cloneOf(kernel);
  if (!sealArithmetic(kernel)) {
    before->eraseFromParent();
    return nullptr;
  }
  inlineAll(kernel, calls);
  addedInstructions_ += budget - instructionsLeft;
  return before;
}

}  // namespace cudamem::pass
