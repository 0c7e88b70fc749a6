#include "variants/quick_callees.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include "analysis/accesses.h"
#include "analysis/first_changes.h"
#include "bounds/device_library.h"
#include "bounds/fallback.h"
#include "ir/checked_calls.h"
#include "variants/unlikely_edges.h"

using namespace llvm;

namespace cudamem::pass {
namespace {

using Edge = std::pair<BranchInst*, unsigned>;

bool isRealCall(const Instruction& instruction) {
  const auto* call = dyn_cast<CallInst>(&instruction);
  return call != nullptr && !call->isInlineAsm() && !isa<IntrinsicInst>(call);
}

// Threads that meet must all be in one copy.
bool canBeginAgain(const Function& function) {
  return none_of(instructions(function), [](const Instruction& instruction) {
    return isRealCall(instruction) ? !isLibraryCall(cast<CallInst>(instruction))
                                   : mustStayConverged(instruction) || instruction.isVolatile();
  });
}

// The unlikely edges that come before any change. Empty unless no call is left without them.
SmallVector<Edge> edgesToSlowPaths(Function& function) {
  const FirstChanges changes(function);
  SmallVector<Edge> edges;
  SetVector<BasicBlock*> quick;
  quick.insert(&function.getEntryBlock());
  for (size_t next = 0; next < quick.size(); ++next) {
    if (any_of(*quick[next], isRealCall)) return {};
    Instruction* end = quick[next]->getTerminator();
    const std::optional<unsigned> side = unlikelySideOf(*end);
    if (side && !changes.mayPrecede(*end)) {
      edges.emplace_back(cast<BranchInst>(end), *side);
      quick.insert(end->getSuccessor(1 - *side));
    } else {
      quick.insert_range(successors(end));
    }
  }
  return edges;
}

BasicBlock* newBlockCalling(Function& function, Function& slow) {
  IRBuilder<> builder(BasicBlock::Create(function.getContext(), "cudamem.restart", &function));
  if (DISubprogram* scope = function.getSubprogram())
    builder.SetCurrentDebugLocation(DILocation::get(scope->getContext(), 0, 0, scope));
  CallInst* call =
      builder.CreateCall(&slow, to_vector_of<Value*>(make_pointer_range(function.args())));
  call->setAttributes(slow.getAttributes().removeFnAttributes(slow.getContext()));
  call->setCallingConv(slow.getCallingConv());
  builder.CreateRet(call->getType()->isVoidTy() ? nullptr : call);
  return builder.GetInsertBlock();
}

// Other files reach it through a function that does nothing but call it.
void inlineIntoExport(Function& function) {
  for (User* user : make_early_inc_range(function.users())) {
    auto* call = cast<CallInst>(user);
    if (function.getName() != (call->getFunction()->getName() + kExportedBodySuffix).str())
      continue;
    InlineFunctionInfo info;
    InlineFunction(*call, info);
  }
}

}  // namespace

void makeCalleesQuick(Module& module) {
  for (Function* function : to_vector(make_pointer_range(module))) {
    if (!isCheckedVersion(*function) || !function->hasLocalLinkage() || isFallback(*function) ||
        function->hasOptNone() || !canBeginAgain(*function) ||
        none_of(instructions(*function), isRealCall)) {
      continue;
    }
    const SmallVector<Edge> edges = edgesToSlowPaths(*function);
    if (edges.empty()) continue;
    ValueToValueMapTy map;
    Function* slow = CloneFunction(function, map);
    slow->setName(function->getName() + "_slow");
    BasicBlock* restart = newBlockCalling(*function, *slow);
    for (const auto& [branch, side] : edges) {
      branch->getSuccessor(side)->removePredecessor(branch->getParent(), /*KeepOneInputPHIs=*/true);
      branch->setSuccessor(side, restart);
    }
    EliminateUnreachableBlocks(*function);
    inlineIntoExport(*function);
  }
}

}  // namespace cudamem::pass
