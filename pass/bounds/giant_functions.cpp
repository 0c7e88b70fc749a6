#include "bounds/giant_functions.h"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/PostDominators.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Transforms/Utils/CodeExtractor.h>

#include "analysis/ptx_accesses.h"
#include "bounds/device_library.h"
#include "bounds/fallback.h"
#include "ir/checked_calls.h"

using namespace llvm;

namespace cudamem::pass {
namespace {

constexpr char kInPiecesAttribute[] = "cudamem-in-pieces";
constexpr char kSlowSideMetadata[] = "cudamem.slow_side";
constexpr size_t kLargeBlocks = 500;
constexpr size_t kGiantBlocks = 1500;
constexpr size_t kMostPieceBlocks = 200;
constexpr size_t kLeastPieceBlocks = 40;

using Piece = SetVector<BasicBlock*>;
using Blocks = SmallPtrSet<BasicBlock*, 32>;

bool isChecked(const Function& function) {
  return any_of(instructions(function), [](const Instruction& instruction) {
    const auto* call = dyn_cast<CallInst>(&instruction);
    return call != nullptr && isLibraryCall(*call);
  });
}

// Some instructions keep registers busy after they end, or change how many there are.
bool needsOneFunction(const Instruction& instruction) {
  const auto* call = dyn_cast<CallInst>(&instruction);
  if (call == nullptr) return false;
  const auto* text = dyn_cast<InlineAsm>(call->getCalledOperand());
  const StringRef name =
      text != nullptr ? text->getAsmString() : call->getCalledOperand()->getName();
  return name.contains("wgmma") || name.contains("setmaxnreg") || name.contains("tcgen05") ||
         (text != nullptr && inlinePtxLeavesState(*call));
}

// A product that crosses a call could no longer be fused into a sum.
bool keepsRounding(const Piece& piece) {
  for (BasicBlock* block : piece) {
    for (Instruction& instruction : *block) {
      const auto isOutside = [&](const Value* value) {
        return !piece.contains(const_cast<BasicBlock*>(cast<Instruction>(value)->getParent()));
      };
      const auto isProduct = [](const Value* value) {
        const auto* product = dyn_cast<Instruction>(value);
        return product != nullptr && product->getOpcode() == Instruction::FMul;
      };
      if ((isProduct(&instruction) && any_of(instruction.users(), isOutside)) ||
          any_of(instruction.operand_values(),
                 [&](const Value* operand) { return isProduct(operand) && isOutside(operand); })) {
        return false;
      }
    }
  }
  return true;
}

// Adds the blocks from `from` up to `end`. False if there are too many, or another piece has one.
bool grow(Piece& piece, BasicBlock* from, const BasicBlock* end,
          const SmallPtrSetImpl<BasicBlock*>& taken) {
  size_t next = piece.size();
  piece.insert(from);
  for (; next < piece.size(); ++next) {
    if (piece.size() > kMostPieceBlocks || taken.contains(piece[next])) return false;
    for (BasicBlock* after : successors(piece[next])) {
      if (after != end) piece.insert(after);
    }
  }
  return true;
}

// The longest run from `first` that is small enough, and has one way in and one way out.
Piece pieceFrom(BasicBlock* first, const PostDominatorTree& tree,
                const SmallPtrSetImpl<BasicBlock*>& taken) {
  Piece piece;
  size_t goodBlocks = 0;
  for (BasicBlock* from = first;;) {
    const auto* meeting = tree.getNode(from)->getIDom();
    BasicBlock* end = meeting != nullptr ? meeting->getBlock() : nullptr;
    if (end == nullptr || piece.contains(end) || !grow(piece, from, end, taken)) break;
    const bool hasOneEntry = all_of(drop_begin(piece), [&](BasicBlock* block) {
      return all_of(predecessors(block),
                    [&](BasicBlock* before) { return piece.contains(before); });
    });
    if (!hasOneEntry) break;
    goodBlocks = piece.size();
    from = end;
  }
  while (piece.size() > goodBlocks) piece.pop_back();
  return piece;
}

Blocks allButSlowSides(Function& function) {
  const DominatorTree tree(function);
  Blocks blocks(from_range, make_pointer_range(function));
  SmallVector<BasicBlock*> slow;
  for (BasicBlock& block : function) {
    if (!block.getTerminator()->hasMetadata(kSlowSideMetadata)) continue;
    tree.getDescendants(block.getTerminator()->getSuccessor(1), slow);
    for (BasicBlock* each : slow) blocks.erase(each);
  }
  return blocks;
}

// No piece gets a block of `taken`. Returns whether there is a piece.
bool split(Function& function, Blocks taken) {
  const PostDominatorTree tree(function);
  SmallVector<Piece, 0> pieces;
  for (BasicBlock* block : ReversePostOrderTraversal(&function)) {
    Piece piece = pieceFrom(block, tree, taken);
    if (piece.size() < kLeastPieceBlocks || !keepsRounding(piece)) continue;
    taken.insert_range(piece);
    pieces.push_back(std::move(piece));
  }
  const CodeExtractorAnalysisCache cache(function);
  for (const Piece& piece : pieces) {
    CodeExtractor extractor(piece.getArrayRef(), nullptr, false, nullptr, nullptr, nullptr, false,
                            false, nullptr, "piece");
    Function* part = extractor.extractCodeRegion(cache);
    if (part == nullptr) continue;
    dropKernelAttributes(*part);
    part->addFnAttr(Attribute::NoInline);
    part->setConvergent();
  }
  return !pieces.empty();
}

}  // namespace

void markSlowSide(BranchInst& branch) {
  branch.setMetadata(kSlowSideMetadata, MDNode::get(branch.getContext(), {}));
}

bool makesCallsThatReturn(const Function& variant) {
  return any_of(instructions(variant), [](const Instruction& instruction) {
    const auto* call = dyn_cast<CallInst>(&instruction);
    if (call == nullptr || call->isInlineAsm() || isa<IntrinsicInst>(call)) return false;
    const Function* callee = call->getCalledFunction();
    return (callee == nullptr || !isFallback(*callee)) &&
           !isCallTo(*call, LibraryFunction::Report) && !isCallTo(*call, LibraryFunction::Trap);
  });
}

bool isInPieces(const Function& function) { return function.hasFnAttribute(kInPiecesAttribute); }

void splitGiantFunctions(Module& module) {
  for (Function* function : to_vector(make_pointer_range(module))) {
    if (function->size() <= kLargeBlocks || !isChecked(*function) ||
        any_of(instructions(*function), needsOneFunction)) {
      continue;
    }
    if (function->size() <= kGiantBlocks) {
      if (makesCallsThatReturn(*function)) split(*function, allButSlowSides(*function));
    } else if (split(*function, {&function->getEntryBlock()})) {
      function->addFnAttr(kInPiecesAttribute);
    }
  }
}

}  // namespace cudamem::pass
