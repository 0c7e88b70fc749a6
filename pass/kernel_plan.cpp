#include "kernel_plan.h"

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/Transforms/Utils/LoopSimplify.h>
#include <llvm/Transforms/Utils/LoopUtils.h>

#include "abi/checks.h"
#include "check.h"
#include "launch_proof.h"

using namespace llvm;

namespace cudamem::pass {
namespace {

void canonicaliseLoops(Function& function) {
  DominatorTree tree(function);
  LoopInfo loops(tree);
  for (Loop* loop : to_vector(loops)) {
    simplifyLoop(loop, &tree, &loops, nullptr, nullptr, nullptr, false);
  }
  for (Loop* loop : loops) formLCSSARecursively(*loop, tree, &loops, nullptr);
}

std::optional<ProofTarget> targetOf(PointerOrigins& origins, Value* value) {
  if (!isa<GlobalVariable, AllocaInst, Argument, LoadInst>(value) ||
      !value->getType()->isPointerTy()) {
    return std::nullopt;
  }
  const Root root = origins.rootOf(value, abi::Space::Unknown);
  switch (root.kind) {
    case kVariable:
      return ProofTarget{ProofTarget::Kind::Variable, root.sizeBytes, root.alignment.value()};
    case kDynamicShared:
      return ProofTarget{ProofTarget::Kind::DynamicShared, 0, root.alignment.value()};
    case kKernelParameter:
      return ProofTarget{.kind = ProofTarget::Kind::Parameter, .rootIndex = root.parameterIndex};
    default:
      return std::nullopt;
  }
}

bool isWorthAsking(const Access& access, const Origin& origin) {
  return access.lanes == kWarpLanes && (access.flags & abi::kEnclosingWord) == 0 &&
         (access.isRead() || origin.space != abi::Space::Constant);
}

ProofQuery queryOf(const Access& access) {
  const Access::Condition condition = access.condition.value_or(Access::Condition{});
  return {access.instruction,       access.address(), access.offsetBytes, access.sizeBytes,
          access.alignment.value(), access.rows,      access.rowStride,   access.strideUnitBytes,
          condition.predicate,      condition.left,   condition.right};
}

}  // namespace

KernelPlan proveAccesses(Function& function, SourceMarks& marks) {
  canonicaliseLoops(function);
  KernelPlan plan;
  PointerOrigins origins(function, isKernel(function) ? &plan.roots : nullptr);

  std::vector<Access> accesses;
  std::vector<ProofQuery> queries;
  std::vector<std::optional<Proved>> verdicts;  // Empty for those that are asked.
  for (BasicBlock& block : function) {
    for (Access& access : accessesOf(block)) {
      if (isPlainlyInside(access) || marks.isExempt(*access.instruction)) {
        verdicts.emplace_back(Proved::Always);
      } else if (!isWorthAsking(access, origins.originOf(access.address(), access.space))) {
        verdicts.emplace_back(Proved::Never);
      } else {
        verdicts.emplace_back();
        queries.push_back(queryOf(access));
      }
      accesses.push_back(std::move(access));
    }
  }
  ProofPlan proofs =
      planProofs(function, queries, [&](Value* value) { return targetOf(origins, value); });
  plan.proof = std::move(proofs.program);
  plan.provesEveryAccess = true;

  auto answer = proofs.verdicts.begin();
  for (size_t index = 0; index < accesses.size();) {
    Instruction* instruction = accesses[index].instruction;
    Proved read = Proved::Always;
    Proved write = Proved::Always;
    for (; index < accesses.size() && accesses[index].instruction == instruction; ++index) {
      Proved& weakest = accesses[index].isRead() ? read : write;
      weakest = std::min(weakest, verdicts[index] ? *verdicts[index] : *answer++);
    }
    marks.setProved(*instruction, read, write);
    plan.provesEveryAccess &= std::min(read, write) != Proved::Never;
  }
  return plan;
}

}  // namespace cudamem::pass
