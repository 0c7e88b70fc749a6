#include "bounds/loop_ranges.h"

#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/Analysis/AssumptionCache.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/ScalarEvolution.h>
#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/Cloning.h>
#include <llvm/Transforms/Utils/LoopSimplify.h>
#include <llvm/Transforms/Utils/LoopUtils.h>

#include "bounds/check.h"
#include "bounds/device_library.h"
#include "bounds/loop_progress.h"
#include "bounds/range_tests.h"
#include "ir/branches.h"

using namespace llvm;

namespace cudamem::pass {
namespace {

constexpr size_t kMaxInstructions = 4000;
constexpr size_t kMaxGroups = 24;
// So few rounds, as of what an unrolled loop leaves over, are as quick to test one by one.
constexpr unsigned kFewRounds = 7;

struct Version {
  Loop* loop;
  Value* condition;
  BasicBlock* restart;  // If set, it takes the place of a checked copy.
  SmallVector<Instruction*> covered;
  // A cheaper one that is enough. Only code for the other follows it in its block.
  Instruction* quickCondition = nullptr;
};

// Threads that disagree about the test run different copies, so they must not meet inside. Volatile
// accesses are how old code makes a warp's threads meet. A quick lookup must stay its root's only
// one.
bool canCopy(const Loop& loop) {
  size_t size = 0;
  for (const BasicBlock* block : loop.blocks()) {
    size += block->size();
    if (any_of(*block, [](const Instruction& instruction) {
          return mustStayConverged(instruction) || instruction.isVolatile() ||
                 isCallTo(instruction, LibraryFunction::Find);
        })) {
      return false;
    }
  }
  return loop.isInnermost() && loop.isLoopSimplifyForm() && size <= kMaxInstructions;
}

// Whether the group is good in iterations 0 to `last`, or null if that cannot be said beforehand.
Value* testWholeLoop(const RangeGroup& group, LoopProgress& progress, Value* last) {
  const Check& anchor = group.anchor();
  if (!progress.loop().isLoopInvariant(anchor.bounds.size)) return nullptr;
  BuilderAt inside(anchor.access.instruction);
  const RangeGroup::Operands operands = group.emitOperands(inside);

  Builder& before = progress.builder();
  RangeGroup::Operands atFirst = operands;
  RangeGroup::Operands atLast = operands;
  atLast.alignmentBits = nullptr;
  Value* holds = before.getTrue();
  if (!progress.ends(operands.position, last, atFirst.position, atLast.position, holds)) {
    return nullptr;
  }
  if (operands.index != nullptr &&
      !progress.ends(operands.index, last, atFirst.index, atLast.index, holds)) {
    return nullptr;
  }
  if (operands.alignmentBits != nullptr) {
    atFirst.alignmentBits = progress.lowBits(operands.alignmentBits);
    if (atFirst.alignmentBits == nullptr) return nullptr;
  }
  holds = before.CreateAnd(holds, group.emitTest(before, atFirst));
  return before.CreateAnd(holds, group.emitTest(before, atLast));
}

bool isSameValue(const Value* left, const Value* right) {
  if (left == right) return true;
  const auto* first = dyn_cast<BinaryOperator>(left);
  const auto* second = dyn_cast<BinaryOperator>(right);
  return first != nullptr && second != nullptr && first->getOpcode() == second->getOpcode() &&
         first->getOperand(1) == second->getOperand(1) &&
         isSameValue(first->getOperand(0), second->getOperand(0));
}

// Groups whose indices start at different values and move in the same steps, as the copies of an
// access do in an unrolled loop. They lie in one buffer, so the outermost two speak for all.
struct InductionGroup {
  SmallVector<const RangeGroup*> groups;
  SmallVector<Value*> firsts;
  Value* step = nullptr;  // Null for a group that must be tested by itself.
};

SmallVector<InductionGroup> formInductionGroups(ArrayRef<RangeGroup> groups,
                                                LoopProgress& progress) {
  const auto isStill = [&](const Value* value) { return progress.loop().isLoopInvariant(value); };
  SmallVector<InductionGroup> inductions;
  for (const RangeGroup& group : groups) {
    const AddressForm* form = group.indexedForm();
    std::optional<LoopProgress::Linear> index;
    if (form != nullptr && isStill(form->base) && isStill(group.anchor().bounds.size) &&
        all_of(drop_begin(form->terms), [&](const auto& term) { return isStill(term.index); })) {
      index = progress.narrowForm(form->terms[0].index);
    }
    if (!index) {
      inductions.push_back({.groups = {&group}});
      continue;
    }
    auto* induction = find_if(inductions, [&](const InductionGroup& other) {
      return other.step != nullptr && isSameValue(other.step, index->step) &&
             other.groups[0]->differsOnlyInIndex(group);
    });
    if (induction == inductions.end())
      induction = &inductions.emplace_back(InductionGroup{.step = index->step});
    induction->groups.push_back(&group);
    induction->firsts.push_back(index->first);
  }
  return inductions;
}

Value* testInductionGroup(const InductionGroup& induction, LoopProgress& progress, Value* last) {
  if (induction.groups.size() == 1) return testWholeLoop(*induction.groups[0], progress, last);
  Builder& before = progress.builder();
  Value* holds = before.getTrue();
  for (const RangeGroup* group : induction.groups) {
    BuilderAt inside(group->anchor().access.instruction);
    if (Value* bits = group->emitOperands(inside).alignmentBits) {
      bits = progress.lowBits(bits);
      if (bits == nullptr) return nullptr;
      holds = before.CreateAnd(holds, group->emitIsAligned(before, bits));
    }
  }

  const RangeGroup& lead = *induction.groups[0];
  const bool isSigned = !lead.indexedForm()->terms[0].isUnsigned;
  Value* travel = before.CreateMul(before.CreateSExt(induction.step, before.getInt64Ty()), last);
  for (const auto& [ofSigned, ofUnsigned] :
       {std::pair(Intrinsic::smin, Intrinsic::umin), std::pair(Intrinsic::smax, Intrinsic::umax)}) {
    Value* first = induction.firsts[0];
    for (Value* other : drop_begin(induction.firsts)) {
      first = before.CreateBinaryIntrinsic(isSigned ? ofSigned : ofUnsigned, first, other);
    }
    Value* wide =
        before.CreateAdd(before.CreateIntCast(first, before.getInt64Ty(), isSigned),
                         before.CreateBinaryIntrinsic(ofSigned, travel, before.getInt64(0)));
    Value* end = before.CreateTrunc(wide, before.getInt32Ty());
    holds = before.CreateAnd(
        holds, before.CreateICmpEQ(wide, before.CreateIntCast(end, before.getInt64Ty(), isSigned)));
    holds = before.CreateAnd(holds, lead.emitTest(before, lead.emitOperandsAt(before, end)));
  }
  return holds;
}

std::optional<Version> planVersion(Loop& loop, const DominatorTree& tree, CheckCollector& collector,
                                   Value* stride = nullptr) {
  LoopProgress progress(loop, tree, stride);
  const auto isCandidate = [&](const Access& access, const Origin& origin) {
    return access.isSimple() && accessesOf(*access.instruction).list.size() == 1 &&
           (origin.kinds & kWatched) == 0 && origin.root != nullptr &&
           loop.isLoopInvariant(origin.root);
  };
  Version version{&loop,
                  progress.builder().getTrue(),
                  collector.restartAt(*loop.getLoopPreheader()->getTerminator()),
                  {}};
  // An access under a condition may be out of range in the iterations that skip it.
  for (BasicBlock* block : loop.blocks()) {
    if (!tree.dominates(block, loop.getLoopLatch())) continue;
    const std::vector<Check> checks = collector.collect(*block, isCandidate);
    Value* last = checks.empty() ? nullptr : progress.lastIterationOf(*block);
    if (last == nullptr) continue;

    SmallVector<RangeGroup> groups;
    for (const Check& check : checks) addToGroups(groups, check, kMaxGroups);
    for (const InductionGroup& induction : formInductionGroups(groups, progress)) {
      // The copies in an unrolled loop do not each come as near to its limit.
      if (stride != nullptr && induction.groups.size() > 1) return std::nullopt;
      Value* holds = testInductionGroup(induction, progress, last);
      if (holds == nullptr) continue;
      version.condition = progress.builder().CreateAnd(version.condition, holds);
      for (const RangeGroup* group : induction.groups) {
        for (const Check* check : group->members())
          version.covered.push_back(check->access.instruction);
      }
    }
  }
  if (version.covered.empty()) return std::nullopt;
  // The test is also computed for loops that leave before their first access.
  version.condition = progress.builder().CreateFreeze(
      progress.builder().CreateAnd(version.condition, progress.assumptions()));
  return version;
}

// Most threads of a grid-stride loop have few rounds, and a division would be much of their work.
std::optional<Version> planWithQuickTest(Loop& loop, const DominatorTree& tree,
                                         CheckCollector& collector) {
  Value* stride = threadStrideOf(loop);
  const std::optional<Version> quick =
      stride != nullptr ? planVersion(loop, tree, collector, stride) : std::nullopt;
  std::optional<Version> exact = planVersion(loop, tree, collector);
  if (quick && exact && quick->covered == exact->covered)
    exact->quickCondition = dyn_cast<FreezeInst>(quick->condition);
  return exact;
}

// Returns the copy's header, which nothing leads to yet.
BasicBlock* copyLoop(Loop& loop) {
  BasicBlock* header = loop.getHeader();
  SmallVector<BasicBlock*> exits;
  loop.getUniqueExitBlocks(exits);

  ValueToValueMapTy map;
  SmallVector<BasicBlock*> copies;
  for (BasicBlock* block : loop.blocks()) {
    copies.push_back(CloneBasicBlock(block, map, ".checked", header->getParent()));
    map[block] = copies.back();
  }
  remapInstructionsInBlocks(copies, map);
  for (BasicBlock* exit : exits) {
    for (PHINode& phi : exit->phis()) {
      for (unsigned arm = 0, arms = phi.getNumIncomingValues(); arm < arms; ++arm) {
        if (!loop.contains(phi.getIncomingBlock(arm))) continue;
        Value* copy = map.lookup(phi.getIncomingValue(arm));
        phi.addIncoming(copy != nullptr ? copy : phi.getIncomingValue(arm),
                        cast<BasicBlock>(map[phi.getIncomingBlock(arm)]));
      }
    }
  }
  return cast<BasicBlock>(map[header]);
}

void applyVersion(const Version& version) {
  BasicBlock* header = version.loop->getHeader();
  BasicBlock* test = version.loop->getLoopPreheader();
  BasicBlock* otherwise = version.restart != nullptr ? version.restart : copyLoop(*version.loop);
  branchLikely(*test, version.condition, header, otherwise);
  if (version.quickCondition != nullptr) {
    BasicBlock* exact =
        test->splitBasicBlock(version.quickCondition->getNextNode(), "cudamem.exact");
    for (PHINode& phi : header->phis()) phi.addIncoming(phi.getIncomingValueForBlock(exact), test);
    branchLikely(*test, version.quickCondition, header, exact);
  }
  for (Instruction* access : version.covered) access->setNoSanitizeMetadata();
}

SmallVector<Loop*> loopsWorthCopying(Function& function, DominatorTree& tree, LoopInfo& loops) {
  const TargetLibraryInfoImpl library(function.getParent()->getTargetTriple());
  TargetLibraryInfo calls(library);
  AssumptionCache assumptions(function);
  ScalarEvolution evolution(function, calls, assumptions, tree, loops);
  return filter_to_vector(loops.getLoopsInPreorder(), [&](const Loop* loop) {
    if (!canCopy(*loop)) return false;
    const unsigned mostRounds = evolution.getSmallConstantMaxTripCount(loop);
    return mostRounds == 0 || mostRounds > kFewRounds;
  });
}

}  // namespace

unsigned versionLoops(const CheckedFunction& checked, const SourceMarks& marks, SiteTable& sites) {
  DominatorTree tree(checked.function);
  LoopInfo loops(tree);
  for (Loop* loop : to_vector(loops)) {
    simplifyLoop(loop, &tree, &loops, nullptr, nullptr, nullptr, false);
  }

  SmallVector<Version> versions;
  CheckCollector collector(checked, marks, sites);
  for (Loop* loop : loopsWorthCopying(checked.function, tree, loops)) {
    if (std::optional<Version> version = planWithQuickTest(*loop, tree, collector)) {
      versions.push_back(std::move(*version));
    }
  }
  for (const Version& version : versions) formLCSSA(*version.loop, tree, &loops, nullptr);
  unsigned covered = 0;
  for (const Version& version : versions) {
    applyVersion(version);
    covered += version.covered.size();
  }
  return covered;
}

}  // namespace cudamem::pass
