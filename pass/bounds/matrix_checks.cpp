#include "bounds/matrix_checks.h"

#include <llvm/IR/IntrinsicsNVPTX.h>
#include <llvm/IR/PatternMatch.h>

#include <bit>

#include "analysis/accesses.h"
#include "analysis/ptx_accesses.h"
#include "bounds/device_library.h"
#include "bounds/fused_multiplies.h"
#include "bounds/warpgroups.h"
#include "ir/branches.h"
#include "ir/builder.h"

using namespace llvm;
using namespace llvm::PatternMatch;

namespace cudamem::pass {
namespace {

// A descriptor has its start in its low word and its stride in its high one, as 14 bits of units.
constexpr uint32_t kUnitBytes = 16;
constexpr uint32_t kFieldMask = 0x3fff;
// What Hopper keeps for itself, before a block's own shared memory.
constexpr uint32_t kReservedBytes = 1024;
constexpr unsigned kMaxHoistDepth = 12;

// The multiplies between a fence and a commit, where ptxas tolerates no branch.
struct Run {
  Instruction* fence = nullptr;  // Null if it is in an earlier block.
  Instruction* first = nullptr;
  Instruction* end = nullptr;  // What follows it.
  SmallVector<SharedMatrix> matrices;
};

bool hoistAbove(Instruction& point, Value* value, unsigned depth = 0) {
  auto* instruction = dyn_cast<Instruction>(value);
  if (instruction == nullptr || instruction->getParent() != point.getParent() ||
      instruction->comesBefore(&point)) {
    return true;
  }
  if (depth == kMaxHoistDepth || instruction->mayReadOrWriteMemory() ||
      instruction->mayHaveSideEffects() || mustStayConverged(*instruction) ||
      !all_of(instruction->operand_values(),
              [&](Value* operand) { return hoistAbove(point, operand, depth + 1); })) {
    return false;
  }
  instruction->moveBefore(point.getIterator());
  return true;
}

void findRuns(BasicBlock& block, const SourceMarks& marks, SmallVectorImpl<Run>& runs) {
  Run run;
  const auto endAt = [&](Instruction* end) {
    run.end = end;
    if (run.first != nullptr) runs.push_back(run);
    run = {};
  };
  for (Instruction& instruction : block) {
    const auto* call = dyn_cast<CallInst>(&instruction);
    if (call == nullptr || !call->isInlineAsm()) continue;
    const auto matrices = accessesOf(instruction).matrices;
    if (!matrices.empty() && !marks.factsOf(instruction).isExempt) {
      if (run.first == nullptr) run.first = &instruction;
      append_range(run.matrices, matrices);
    }
    if (isInlinePtxOnly(*call, "wgmma") && inlinePtxSays(*call, "commit_group")) {
      endAt(instruction.getNextNode());
    } else if (inlinePtxSays(*call, "fence") && isInlinePtxOnly(*call, "wgmma") &&
               run.first == nullptr) {
      run.fence = &instruction;
    }
  }
  endAt(block.getTerminator());
}

// Before the run if its descriptors can be had there. After it, the test races with the fault.
Instruction* placeOfTest(const Run& run) {
  const auto isKnown = [&](const SharedMatrix& matrix) {
    return hoistAbove(*run.fence, matrix.descriptor);
  };
  return run.fence != nullptr && all_of(run.matrices, isKnown) ? run.fence : run.end;
}

// A word of a descriptor, without the instruction that may have joined it to the other.
Value* wordOf(Builder& builder, Value* descriptor, unsigned which) {
  Type* word = builder.getInt32Ty();
  const auto* call = dyn_cast<CallInst>(descriptor);
  if (call != nullptr && isInlinePtxOnly(*call, "mov") && call->arg_size() == 2 &&
      all_of(call->args(), [&](const Use& half) { return half->getType() == word; })) {
    return call->getArgOperand(which);
  }
  return builder.CreateTrunc(builder.CreateLShr(descriptor, uint64_t{32} * which), word);
}

// Matrices that lie at constant distances, as the steps through one tile do.
struct Family {
  Value* stem;
  Value* stride;
  uint32_t groups;
  int64_t least;
  int64_t most;
};

SmallVector<Family> familiesOf(Builder& builder, const Run& run) {
  SmallVector<Family> families;
  for (const SharedMatrix& matrix : run.matrices) {
    Value* stem = wordOf(builder, matrix.descriptor, 0);
    Value* stride = wordOf(builder, matrix.descriptor, 1);
    int64_t distance = 0;
    Value* inner = nullptr;
    for (uint64_t added = 0;
         match(stem, m_Add(m_Value(inner), m_ConstantInt(added))) && added <= kFieldMask;
         stem = inner)
      distance += static_cast<int64_t>(added);
    auto* family = find_if(families, [&](const Family& other) {
      return std::tie(other.stem, other.stride, other.groups) ==
             std::tie(stem, stride, matrix.groups);
    });
    if (family == families.end())
      family = &families.emplace_back(Family{stem, stride, matrix.groups, distance, distance});
    family->least = std::min(family->least, distance);
    family->most = std::max(family->most, distance);
  }
  return families;
}

// Where the last group of rows of its first matrix begins, in the low bits and in units.
Value* lastGroupOf(Builder& builder, const Family& family) {
  Value* rest = builder.CreateMul(family.stride, builder.getInt32(family.groups - 1));
  return builder.CreateAdd(family.stem, builder.CreateAdd(rest, builder.getInt32(family.least)));
}

// The dynamic size is a constant, and often all of the block's shared memory. The whole is slow to
// read. Shifting the other bits out of the field takes no instruction of its own.
Value* emitMayBeOutside(Builder& builder, ArrayRef<Family> families) {
  constexpr uint32_t kShift = std::countl_zero(kFieldMask);
  Value* dynamicBytes =
      builder.CreateIntrinsic(Intrinsic::nvvm_read_ptx_sreg_dynamic_smem_size, {});
  Value* units =
      builder.CreateUDiv(builder.CreateAdd(dynamicBytes, builder.getInt32(kReservedBytes)),
                         builder.getInt32(kUnitBytes));
  int64_t spread = 0;
  for (const Family& family : families) spread = std::max(spread, family.most - family.least);
  Value* limit = builder.CreateShl(
      builder.CreateBinaryIntrinsic(Intrinsic::usub_sat, units, builder.getInt32(spread)), kShift);
  Value* mayBe = builder.getFalse();
  for (const Family& family : families)
    mayBe = builder.CreateOr(
        builder.CreateICmpUGE(builder.CreateShl(lastGroupOf(builder, family), kShift), limit),
        mayBe);
  return mayBe;
}

void checkRun(const Run& run, uint32_t site, BoundsBuilder& bounds, bool isLean) {
  BuilderAt builder(placeOfTest(run));
  const SmallVector<Family> families = familiesOf(builder, run);
  BuilderAt doubting(unlikelyIf(emitMayBeOutside(builder, families), &*builder.GetInsertPoint()));
  Value* furthest = doubting.getInt32(0);
  for (const Family& family : families) {
    Value* last = doubting.CreateAdd(doubting.CreateAnd(lastGroupOf(doubting, family), kFieldMask),
                                     doubting.getInt32(family.most - family.least));
    furthest = doubting.CreateBinaryIntrinsic(Intrinsic::umax, last, furthest);
  }
  Value* offset = doubting.CreateMul(furthest, doubting.getInt32(kUnitBytes));
  Value* sizeBytes = doubting.CreateIntrinsic(Intrinsic::nvvm_read_ptx_sreg_total_smem_size, {});
  BuilderAt failed(
      unlikelyIf(doubting.CreateICmpUGE(
                     offset, doubting.CreateAdd(sizeBytes, doubting.getInt32(kReservedBytes))),
                 &*doubting.GetInsertPoint()));
  SmallVector<Value*> arguments{
      failed.getInt32(site),
      failed.getInt32(abi::AccessTraits(abi::AccessKind::Read, 0, abi::kMayBeUnwritten).bits())};
  // Lean has no suppressions to heed, and a mere report leaves the multiplies their registers.
  if (isLean) {
    arguments.append({failed.getInt32(0), failed.getInt32(1), bounds.launchTag()});
  } else {
    arguments.append({failed.getInt64(0), bounds.launchTag(), bounds.caller()});
  }
  arguments.append({genericAddress(failed, offset, abi::Space::Shared), failed.getInt64(kUnitBytes),
                    genericAddress(failed, failed.getInt32(kReservedBytes), abi::Space::Shared),
                    failed.CreateZExt(sizeBytes, failed.getInt64Ty())});
  callLibrary(failed, isLean ? LibraryFunction::Report : LibraryFunction::Judge, arguments);
}

}  // namespace

void checkMatrices(const CheckedFunction& checked, BoundsBuilder& bounds, const SourceMarks& marks,
                   SiteTable& sites) {
  if (!multipliesAsynchronously(checked.function)) return;
  SmallVector<Run, 0> runs;
  for (BasicBlock& block : checked.function) {
    fuseMultiplies(block);
    findRuns(block, marks, runs);
  }
  for (const Run& run : runs) {
    const uint32_t site = sites.addSite({.place = marks.factsOf(*run.first).places[0],
                                         .kind = abi::AccessKind::Read,
                                         .space = abi::Space::Shared,
                                         .what = "wgmma"});
    checkRun(run, site, bounds, checked.isLean());
  }
}

}  // namespace cudamem::pass
