#include "ir/narrowing.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/InstructionSimplify.h>
#include <llvm/IR/PatternMatch.h>
#include <llvm/Transforms/Utils/Local.h>

using namespace llvm;
using namespace llvm::PatternMatch;

namespace cudamem::pass {
namespace {

constexpr StringLiteral kHeaderFunction = "__cudamem_narrow_pointer";
constexpr StringLiteral kPartMask = "__cudamem_part";
constexpr StringLiteral kMemberMaskPrefix = "__cudamem_member.";

bool makesMask(const Value& callee) {
  return callee.getName() == kPartMask || callee.getName().starts_with(kMemberMaskPrefix);
}

Value* applyMask(IRBuilderBase& builder, Value* pointer, Value* mask) {
  return builder.CreateIntrinsic(Intrinsic::ptrmask, {pointer->getType(), mask->getType()},
                                 {pointer, mask});
}

SmallVector<CallInst*> masksIn(Module& module) {
  SmallVector<CallInst*> masks;
  for (Function& function : module) {
    if (makesMask(function)) append_range(masks, map_range(function.users(), CastTo<CallInst>));
  }
  return masks;
}

bool isMaskOperand(const Use& use) { return narrowingOf(*use.getUser()).has_value(); }

// ptrmask(p, a & b)   ->   ptrmask(ptrmask(p, a), b)
void separate(Instruction& masks) {
  for (User* user : to_vector(masks.users())) {
    if (match(user, m_And(m_Value(), m_Value()))) separate(*cast<Instruction>(user));
  }
  if (masks.getOpcode() != Instruction::And) return;
  for (User* user : to_vector(masks.users())) {
    if (!match(user, m_Intrinsic<Intrinsic::ptrmask>())) continue;
    IRBuilder<> builder(cast<Instruction>(user));
    user->setOperand(0, applyMask(builder, user->getOperand(0), masks.getOperand(0)));
    user->setOperand(1, masks.getOperand(1));
  }
}

// Gives these uses of the mask its true value, and folds what follows from that.
void reveal(CallInst& mask, function_ref<bool(const Use&)> isChosen) {
  SmallVector<WeakVH> pending;
  for (Use& use : make_early_inc_range(mask.uses())) {
    if (!isChosen(use)) continue;
    pending.emplace_back(use.getUser());
    use.set(Constant::getAllOnesValue(mask.getType()));
  }
  while (!pending.empty()) {
    auto* user = cast_or_null<Instruction>(pending.pop_back_val());
    Value* simpler = user != nullptr ? simplifyInstruction(user, mask.getDataLayout()) : nullptr;
    if (simpler == nullptr) continue;
    if (!isa<CallInst>(user)) append_range(pending, user->users());
    user->replaceAllUsesWith(simpler);
    user->eraseFromParent();
  }
}

}  // namespace

Value* emitNarrowing(IRBuilderBase& builder, const Narrowing& narrowing) {
  const std::string name =
      narrowing.member ? (kMemberMaskPrefix + *narrowing.member).str() : kPartMask.str();
  FunctionCallee callee = builder.GetInsertBlock()->getModule()->getOrInsertFunction(
      name, builder.getInt64Ty(), builder.getInt64Ty());
  auto* function = cast<Function>(callee.getCallee());
  function->setDoesNotAccessMemory();
  function->setDoesNotThrow();
  function->setWillReturn();
  function->setSpeculatable();
  function->setNoSync();
  function->setDoesNotRecurse();
  return applyMask(builder, narrowing.pointer, builder.CreateCall(callee, narrowing.sizeBytes));
}

std::optional<Narrowing> narrowingOf(const Value& value) {
  if (!match(&value, m_Intrinsic<Intrinsic::ptrmask>())) return std::nullopt;
  const auto& call = cast<CallInst>(value);
  const auto* mask = dyn_cast<CallInst>(call.getArgOperand(1));
  if (mask == nullptr || !makesMask(*mask->getCalledOperand())) return std::nullopt;
  Narrowing narrowing{call.getArgOperand(0), mask->getArgOperand(0), std::nullopt};
  StringRef name = mask->getCalledOperand()->getName();
  if (name.consume_front(kMemberMaskPrefix)) narrowing.member = name;
  return narrowing;
}

void adoptNarrowingCalls(Module& module) {
  Function* function = module.getFunction(kHeaderFunction);
  if (function == nullptr) return;
  for (User* user : make_early_inc_range(function->users())) {
    auto* call = cast<CallInst>(user);
    IRBuilder<> builder(call);
    call->replaceAllUsesWith(
        emitNarrowing(builder, {call->getArgOperand(0), call->getArgOperand(1), std::nullopt}));
    call->eraseFromParent();
  }
  function->eraseFromParent();
}

void repairNarrowings(Module& module) {
  const SmallVector<CallInst*> masks = masksIn(module);
  for (CallInst* mask : masks) separate(*mask);
  for (CallInst* mask : masks) reveal(*mask, std::not_fn(isMaskOperand));
}

void removeNarrowings(Module& module) {
  for (CallInst* mask : masksIn(module)) {
    reveal(*mask, [](const Use&) { return true; });
    mask->eraseFromParent();
  }
  for (Function& function : make_early_inc_range(module)) {
    if (makesMask(function)) function.eraseFromParent();
  }
}

}  // namespace cudamem::pass
