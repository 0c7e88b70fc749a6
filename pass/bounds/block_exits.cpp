#include "bounds/block_exits.h"

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>

#include "analysis/cluster_addresses.h"
#include "bounds/check.h"
#include "bounds/device_library.h"
#include "bounds/fused_multiplies.h"
#include "bounds/guards.h"
#include "bounds/warpgroups.h"
#include "ir/branches.h"
#include "ir/functions.h"

using namespace llvm;

namespace cudamem::pass {
namespace {

// On a kernel that maps addresses, and on all that it calls.
constexpr char kClusterAttribute[] = "cudamem-in-cluster";

void stampThreads(Function& kernel, BoundsBuilder& bounds) {
  Value* tag = bounds.launchTag();
  IRBuilder<> builder(cast<Instruction>(tag)->getNextNode());
  callLibrary(builder, LibraryFunction::Stamp, {tag, builder.getFalse()});
  for (BasicBlock& block : kernel) {
    if (!isa<ReturnInst>(block.getTerminator())) continue;
    builder.SetInsertPoint(block.getTerminator());
    callLibrary(builder, LibraryFunction::Stamp, {tag, builder.getTrue()});
  }
}

// Others wait for what a collective access or a bulk copy does, so it cannot be left out.
bool canBeSkipped(const Access& access) {
  return access.isSimple() && !access.barrier && !mustStayConverged(*access.instruction);
}

bool mayWaitForOthers(const Instruction& instruction) {
  const auto* call = dyn_cast<CallInst>(&instruction);
  if (call == nullptr) return instruction.isVolatile() || instruction.isAtomic();
  const auto* text = dyn_cast<InlineAsm>(call->getCalledOperand());
  return call->mayHaveSideEffects() && !isPartOfMultiply(instruction) &&
         (text == nullptr || !text->getAsmString().empty());
}

// The start of the straight code that leads to the access, so that the answer is there in time.
Instruction* placeOfPeek(Instruction& access, const Instruction& sign, const LoopInfo& loops) {
  for (Instruction* point = &access;;) {
    Instruction* before = point->getPrevNode();
    if (before == nullptr) {
      BasicBlock* from = point->getParent()->getSinglePredecessor();
      if (from != nullptr && loops.getLoopFor(from) == loops.getLoopFor(access.getParent()))
        before = from->getTerminator();
    }
    if (before == nullptr || before == &sign || isa<PHINode>(before) || mayWaitForOthers(*before))
      return point;
    point = before;
  }
}

Value* addressIfItHappens(Builder& builder, const Access& access) {
  Value* address = builder.CreateAdd(genericAddress(builder, access.address(), access.space),
                                     builder.getInt64(access.offsetBytes));
  const auto& condition = access.condition;
  if (!condition) return address;
  return builder.CreateSelect(
      builder.CreateICmp(condition->predicate, condition->left, condition->right), address,
      builder.getInt64(0));
}

}  // namespace

bool noteClusterAccesses(Module& module) {
  bool hasAny = false;
  for (Function& function : module) {
    if (!isKernel(function) || isExempt(function)) continue;
    const SetVector<Function*> reached = reachedFrom(function);
    if (none_of(make_pointee_range(reached), mapsAddresses)) continue;
    for (Function* each : reached) each->addFnAttr(kClusterAttribute);
    hasAny = true;
  }
  return hasAny;
}

void guardAgainstExits(const CheckedFunction& checked, const SourceMarks& marks, SiteTable& sites) {
  Function& function = checked.function;
  // Stamps name their launch, which SelfContained does not know.
  if (!function.hasFnAttribute(kClusterAttribute) || checked.isWhollyProved ||
      (!checked.takesBounds() && !checked.isCallee())) {
    return;
  }
  PointerOrigins origins(function, checked.roots);
  BoundsBuilder bounds(checked, origins, sites);
  const auto remoteAccessOf = [&](Instruction& instruction) -> std::optional<Access> {
    for (const Access& access : accessesOf(instruction).list) {
      if (canBeSkipped(access) && !marks.factsOf(instruction).isExempt &&
          (origins.originOf(access.address(), access.space).kinds & (kRemote | kPassed)) != 0) {
        return access;
      }
    }
    return std::nullopt;
  };
  SmallVector<Instruction*> guarded;
  for (Instruction& instruction : instructions(function)) {
    if (remoteAccessOf(instruction)) guarded.push_back(&instruction);
  }
  for (Instruction* instruction : guarded) fuseMultiplies(*instruction->getParent());

  if (checked.takesBounds()) stampThreads(function, bounds);
  if (guarded.empty()) return;

  Value* tag = bounds.launchTag();
  IRBuilder<> entry(isa<Instruction>(tag)
                        ? cast<Instruction>(tag)->getNextNode()
                        : &*function.getEntryBlock().getFirstNonPHIOrDbgOrAlloca());
  CallInst* sign = callLibrary(entry, LibraryFunction::ExitSign, {tag});
  Value* place = entry.CreateExtractValue(sign, 0);
  auto* stamp = cast<Instruction>(entry.CreateExtractValue(sign, 1));
  const LoopInfo loops{DominatorTree(function)};
  const auto points = to_vector(
      map_range(guarded, [&](Instruction* access) { return placeOfPeek(*access, *stamp, loops); }));

  // All the questions come first: a guard replaces the value that its access loads.
  DenseMap<Instruction*, Value*> peeks;
  SmallVector<Value*> answers;
  for (const auto& [instruction, point] : zip_equal(guarded, points)) {
    Value*& peeked = peeks[point];
    if (IRBuilder<> early(point); peeked == nullptr)
      peeked = callLibrary(early, LibraryFunction::Peek, {place});
    const Access access = *remoteAccessOf(*instruction);
    const Site site = describeSite(access, marks.factsOf(*instruction), abi::Space::Shared, 0);
    Value* hasSign = IRBuilder<>(instruction).CreateICmpEQ(peeked, stamp);
    answers.push_back(valueIf(
        hasSign, *instruction, entry.getTrue(),
        [&](Builder& builder) {
          return callLibrary(builder, LibraryFunction::JudgeExit,
                             {addressIfItHappens(builder, access),
                              builder.getInt32(sites.addSite(site)), tag, bounds.caller()});
        },
        Chance::Slight));
  }
  for (const auto& [instruction, allowed] : zip_equal(guarded, answers))
    performOnlyIf(*instruction, allowed);
}

}  // namespace cudamem::pass
