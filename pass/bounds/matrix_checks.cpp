#include "bounds/matrix_checks.h"

#include <llvm/IR/IntrinsicsNVPTX.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include "analysis/accesses.h"
#include "analysis/ptx_accesses.h"
#include "bounds/device_library.h"
#include "bounds/fused_multiplies.h"
#include "bounds/warpgroups.h"
#include "ir/builder.h"

using namespace llvm;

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

// Where its last group of rows begins, in units.
Value* lastGroupOf(Builder& builder, const SharedMatrix& matrix) {
  Type* word = builder.getInt32Ty();
  Value* start = builder.CreateTrunc(matrix.descriptor, word);
  Value* stride = builder.CreateTrunc(builder.CreateLShr(matrix.descriptor, 32), word);
  return builder.CreateAnd(
      builder.CreateAdd(start, builder.CreateMul(stride, builder.getInt32(matrix.groups - 1))),
      kFieldMask);
}

void checkRun(const Run& run, uint32_t site, BoundsBuilder& bounds, bool isLean) {
  Instruction* point = placeOfTest(run);
  BuilderAt builder(point);
  Value* furthest = builder.getInt32(0);
  for (const SharedMatrix& matrix : run.matrices)
    furthest =
        builder.CreateBinaryIntrinsic(Intrinsic::umax, lastGroupOf(builder, matrix), furthest);
  Value* offset = builder.CreateMul(furthest, builder.getInt32(kUnitBytes));
  Value* sizeBytes = builder.CreateIntrinsic(Intrinsic::nvvm_read_ptx_sreg_total_smem_size, {});
  Value* isOutside =
      builder.CreateICmpUGE(offset, builder.CreateAdd(sizeBytes, builder.getInt32(kReservedBytes)));

  BuilderAt failed(SplitBlockAndInsertIfThen(
      isOutside, point, false, MDBuilder(builder.getContext()).createUnlikelyBranchWeights()));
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
