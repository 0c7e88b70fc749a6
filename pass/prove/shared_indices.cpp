#include "prove/shared_indices.h"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/PatternMatch.h>

#include "analysis/accesses.h"

using namespace llvm;
using namespace llvm::PatternMatch;

namespace cudamem::pass {
namespace {

// Null unless `index` widens a 32-bit value that may have gone below zero.
Value* wrappedIndexIn(Value* index) {
  auto* wide = dyn_cast<ZExtInst>(index);
  if (wide == nullptr || wide->hasNonNeg() || !wide->getSrcTy()->isIntegerTy(32)) return nullptr;
  Value* narrow = wide->getOperand(0);
  const bool countsDown = match(narrow, m_Not(m_Value())) ||
                          match(narrow, m_Sub(m_Value(), m_Value())) ||
                          match(narrow, m_Add(m_Value(), m_Negative()));
  return countsDown ? narrow : nullptr;
}

}  // namespace

void signSharedIndices(Function& function) {
  for (Instruction& instruction : instructions(function)) {
    auto* element = dyn_cast<GetElementPtrInst>(&instruction);
    if (element == nullptr ||
        getUnderlyingObject(element)->getType()->getPointerAddressSpace() != kSharedSpace) {
      continue;
    }
    for (Use& index : element->indices()) {
      Value* narrow = wrappedIndexIn(index);
      if (narrow == nullptr) continue;
      index.set(IRBuilder<>(element).CreateSExt(narrow, index->getType()));
      element->setNoWrapFlags(element->getNoWrapFlags().withoutNoUnsignedWrap());
    }
  }
}

}  // namespace cudamem::pass
