#include "prove/kernel_plan.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/ADT/Statistic.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/Transforms/Utils/LoopSimplify.h>
#include <llvm/Transforms/Utils/LoopUtils.h>

#include "abi/checks.h"
#include "ir/narrowing.h"
#include "prove/launch_proof.h"

#define DEBUG_TYPE "cudamem"

using namespace llvm;

namespace cudamem::pass {
namespace {

ALWAYS_ENABLED_STATISTIC(provedAlways, "Accesses that are good in any launch");
ALWAYS_ENABLED_STATISTIC(provedAtLaunch, "Accesses that a launch proof covers");
ALWAYS_ENABLED_STATISTIC(notProved, "Accesses that no proof covers");

void canonicaliseLoops(Function& function) {
  DominatorTree tree(function);
  LoopInfo loops(tree);
  for (Loop* loop : to_vector(loops)) {
    simplifyLoop(loop, &tree, &loops, nullptr, nullptr, nullptr, false);
  }
  for (Loop* loop : loops) formLCSSARecursively(*loop, tree, &loops, nullptr);
}

// Float arrays are often read as float4 without being declared so aligned. They are all the same
// if the size of every shared variable is a multiple of that.
Align alignmentOfAllShared(const Function& kernel, const DeviceOptions& options) {
  Align alignment(isKernel(kernel) && options.isWholeProgram ? kMaxAlignment : 1);
  SetVector<const User*> reached;
  reached.insert(&kernel);
  for (size_t next = 0; next < reached.size(); ++next) {
    if (const auto* function = dyn_cast<Function>(reached[next])) {
      reached.insert_range(make_pointer_range(instructions(*function)));
    } else if (const auto* call = dyn_cast<CallBase>(reached[next]);
               call != nullptr && call->isIndirectCall()) {
      return Align(1);
    } else if (isa<GlobalVariable>(reached[next])) {
      const Root variable = *variableAt(*reached[next], kernel.getDataLayout());
      if (variable.space == abi::Space::Shared)
        alignment = commonAlignment(alignment, variable.sizeBytes);
    }
    for (const Value* operand : reached[next]->operand_values()) {
      if (isa<GlobalValue, ConstantExpr>(operand)) reached.insert(cast<User>(operand));
    }
  }
  return alignment;
}

std::optional<ProofTarget> targetOf(PointerOrigins& origins, Align ofShared, Value* value) {
  if (!isa<GlobalVariable, AllocaInst, Argument, LoadInst, IntToPtrInst>(value) ||
      !value->getType()->isPointerTy()) {
    return std::nullopt;
  }
  Root root = origins.rootOf(value, abi::Space::Unknown);
  if (root.space == abi::Space::Shared) root.alignment = std::max(root.alignment, ofShared);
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

// Of a choice between parts, only the whole could be proved. That will do for members.
bool isWorthAsking(const Access& access, const Origin& origin) {
  return (origin.kinds & kPart) == 0 && access.lanes == kWarpLanes &&
         (access.flags & abi::kEnclosingWord) == 0 &&
         (access.isRead() || origin.space != abi::Space::Constant);
}

SmallVector<Value*, 1> partsOf(const Access& access, PointerOrigins& origins) {
  SmallVector<Value*, 1> parts;
  Value* root = origins.originOf(access.address(), access.space).root;
  while (root != nullptr && narrowingOf(*root)) {
    parts.push_back(root);
    root = origins.originOf(narrowingOf(*root)->pointer, access.space).root;
  }
  return parts;
}

ProofQuery queryOf(const Access& access, PointerOrigins& origins) {
  const Access::Condition condition = access.condition.value_or(Access::Condition{});
  return {access.instruction,       access.address(), access.offsetBytes, access.sizeBytes,
          access.alignment.value(), access.rows,      access.rowStride,   access.strideUnitBytes,
          condition.predicate,      condition.left,   condition.right,    partsOf(access, origins)};
}

}  // namespace

KernelPlan proveAccesses(Function& function, SourceMarks& marks, const DeviceOptions& options) {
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
      } else if (!isWorthAsking(access, origins.wholeOriginOf(access.address(), access.space))) {
        verdicts.emplace_back(Proved::Never);
      } else {
        verdicts.emplace_back();
        queries.push_back(queryOf(access, origins));
      }
      accesses.push_back(std::move(access));
    }
  }
  const Align ofShared = alignmentOfAllShared(function, options);
  ProofPlan proofs = planProofs(function, queries,
                                [&](Value* value) { return targetOf(origins, ofShared, value); });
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
    const Proved both = std::min(read, write);
    ++(both == Proved::Always     ? provedAlways
       : both == Proved::AtLaunch ? provedAtLaunch
                                  : notProved);
    plan.provesEveryAccess &= both != Proved::Never;
  }
  return plan;
}

}  // namespace cudamem::pass
