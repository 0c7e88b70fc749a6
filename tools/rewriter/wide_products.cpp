#include "rewriter/wide_products.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/PatternMatch.h>

#include "lift/carried.h"

using namespace llvm;
using namespace llvm::PatternMatch;

namespace cudamem::rewriter {
namespace {

// The i32 that this i64 extends in that way, or null.
Value* narrowed(Value* wide, bool isSigned) {
  Type* word = Type::getInt32Ty(wide->getContext());
  if (const auto* number = dyn_cast<ConstantInt>(wide))
    return number->getValue().isIntN(31) ? ConstantInt::get(word, number->getZExtValue()) : nullptr;
  Value* narrow = nullptr;
  const bool extends =
      isSigned ? match(wide, m_SExt(m_Value(narrow))) : match(wide, m_ZExt(m_Value(narrow)));
  return extends && narrow->getType() == word ? narrow : nullptr;
}

Value* emitWideProduct(IRBuilderBase& builder, Value* left, Value* right) {
  if (!left->getType()->isIntegerTy(64) || isa<Constant>(left)) return nullptr;
  for (const bool isSigned : {true, false}) {
    const std::array factors{narrowed(left, isSigned), narrowed(right, isSigned)};
    if (is_contained(factors, nullptr)) continue;
    return pass::emitAssembly(builder, left->getType(),
                              isSigned ? "mul.wide.s32 $0,$1,$2;" : "mul.wide.u32 $0,$1,$2;",
                              "=l,r,r", factors, ptx::Effect::None);
  }
  return nullptr;
}

Value* rebuild(Instruction& instruction) {
  IRBuilder<> builder(&instruction);
  if (instruction.getOpcode() == Instruction::Mul)
    return emitWideProduct(builder, instruction.getOperand(0), instruction.getOperand(1));
  auto* element = dyn_cast<GetElementPtrInst>(&instruction);
  if (element == nullptr || element->getNumIndices() != 1) return nullptr;
  const uint64_t scale = element->getDataLayout().getTypeAllocSize(element->getSourceElementType());
  Value* offset = scale > 1
                      ? emitWideProduct(builder, element->getOperand(1), builder.getInt64(scale))
                      : nullptr;
  return offset != nullptr ? builder.CreatePtrAdd(element->getPointerOperand(), offset) : nullptr;
}

}  // namespace

void restoreWideProducts(Function& function) {
  for (Instruction& instruction : make_early_inc_range(instructions(function))) {
    Value* rebuilt = rebuild(instruction);
    if (rebuilt == nullptr) continue;
    instruction.replaceAllUsesWith(rebuilt);
    instruction.eraseFromParent();
  }
}

}  // namespace cudamem::rewriter
