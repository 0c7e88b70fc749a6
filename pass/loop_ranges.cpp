#include "loop_ranges.h"

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/Cloning.h>
#include <llvm/Transforms/Utils/LoopSimplify.h>
#include <llvm/Transforms/Utils/LoopUtils.h>

#include "check.h"
#include "loop_progress.h"
#include "range_tests.h"

using namespace llvm;

namespace cudamem::pass {
namespace {

constexpr size_t kMaxInstructions = 4000;
constexpr size_t kMaxGroups = 24;

struct Version {
  Loop* loop;
  Value* condition;
  SmallVector<Instruction*> covered;
};

// Threads that disagree about the test run different copies, so they must not meet inside. Volatile
// accesses are how old code makes a warp's threads meet.
bool canCopy(const Loop& loop) {
  size_t size = 0;
  for (const BasicBlock* block : loop.blocks()) {
    size += block->size();
    if (any_of(*block, [](const Instruction& instruction) {
          return mustStayConverged(instruction) || instruction.isVolatile();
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

std::optional<Version> planVersion(Loop& loop, const DominatorTree& tree,
                                   CheckCollector& collector) {
  LoopProgress progress(loop, tree);
  const auto isCandidate = [&](const Access& access, const Origin& origin) {
    return access.isSimple() && accessesOf(*access.instruction).list.size() == 1 &&
           origin.root != nullptr && loop.isLoopInvariant(origin.root);
  };
  Version version{&loop, progress.builder().getTrue(), {}};
  // An access under a condition may be out of range in the iterations that skip it.
  for (BasicBlock* block : loop.blocks()) {
    if (!tree.dominates(block, loop.getLoopLatch())) continue;
    const std::vector<Check> checks = collector.collect(*block, isCandidate);
    Value* last = checks.empty() ? nullptr : progress.lastIterationOf(*block);
    if (last == nullptr) continue;

    SmallVector<RangeGroup> groups;
    for (const Check& check : checks) addToGroups(groups, check, kMaxGroups);
    for (const RangeGroup& group : groups) {
      Value* holds = testWholeLoop(group, progress, last);
      if (holds == nullptr) continue;
      version.condition = progress.builder().CreateAnd(version.condition, holds);
      for (const Check* check : group.members())
        version.covered.push_back(check->access.instruction);
    }
  }
  if (version.covered.empty()) return std::nullopt;
  // The test is also computed for loops that leave before their first access.
  version.condition = progress.builder().CreateFreeze(
      progress.builder().CreateAnd(version.condition, progress.assumptions()));
  return version;
}

void applyVersion(const Version& version) {
  Loop& loop = *version.loop;
  BasicBlock* header = loop.getHeader();
  BasicBlock* test = loop.getLoopPreheader();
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
  BranchInst* branch = BranchInst::Create(header, cast<BasicBlock>(map[header]), version.condition);
  branch->setMetadata(LLVMContext::MD_prof,
                      MDBuilder(header->getContext()).createLikelyBranchWeights());
  ReplaceInstWithInst(test->getTerminator(), branch);
  for (Instruction* access : version.covered) access->setNoSanitizeMetadata();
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
  for (Loop* loop : loops.getLoopsInPreorder()) {
    if (!canCopy(*loop)) continue;
    if (std::optional<Version> version = planVersion(*loop, tree, collector)) {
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
