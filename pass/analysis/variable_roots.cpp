// The roots whose sizes are known when compiling.

#include <llvm/IR/Constants.h>
#include <llvm/IR/Instructions.h>

#include <algorithm>

#include "analysis/pointer_origin.h"
#include "ir/narrowing.h"

using namespace llvm;

namespace cudamem::pass {
namespace {

Root rootOfGlobal(const GlobalVariable& global, const DataLayout& layout) {
  const unsigned addressSpace = global.getAddressSpace();
  const abi::Space space =
      addressSpace == kGenericSpace ? abi::Space::Global : spaceOf(addressSpace);
  const uint64_t sizeBytes =
      global.getValueType()->isSized() ? layout.getTypeAllocSize(global.getValueType()) : 0;
  const Align alignment = global.getPointerAlignment(layout);
  if (global.hasAttribute(kConstantAttribute))
    return {kVariable, abi::Space::Constant, sizeBytes, alignment};
  if (space == abi::Space::Shared && global.isDeclaration()) {
    // ptxas starts it on a boundary of 16 bytes, however it is declared.
    return {kDynamicShared, space, 0, std::max(alignment, Align(kMaxAlignment))};
  }
  if (sizeBytes == 0) return {space == abi::Space::Shared ? kUnbounded : kLookedUp, space};
  return {kVariable, space, sizeBytes, alignment};
}

std::optional<Root> fixedPart(const Narrowing& part, const DataLayout& layout) {
  const auto* size = dyn_cast<ConstantInt>(part.sizeBytes);
  if (size == nullptr || size->isZero()) return std::nullopt;
  APInt offset(layout.getIndexTypeSizeInBits(part.pointer->getType()), 0);
  const std::optional<Root> whole =
      variableAt(*part.pointer->stripAndAccumulateConstantOffsets(layout, offset, true), layout);
  if (!whole || whole->kind != kVariable || offset.uge(whole->sizeBytes) ||
      size->getZExtValue() > whole->sizeBytes - offset.getZExtValue()) {
    return std::nullopt;
  }
  return Root{kVariable, whole->space, size->getZExtValue(),
              commonAlignment(whole->alignment, offset.getZExtValue())};
}

}  // namespace

std::optional<Root> variableAt(const Value& value, const DataLayout& layout) {
  if (const std::optional<Narrowing> part = narrowingOf(value)) return fixedPart(*part, layout);
  if (const auto* global = dyn_cast<GlobalVariable>(&value)) return rootOfGlobal(*global, layout);
  uint64_t sizeBytes = 0;
  if (const auto* slot = dyn_cast<AllocaInst>(&value)) {
    sizeBytes = slot->getAllocationSize(layout).value_or(TypeSize::getZero());
  } else if (const auto* parameter = dyn_cast<Argument>(&value);
             parameter != nullptr && parameter->hasByValAttr()) {
    sizeBytes = layout.getTypeAllocSize(parameter->getParamByValType());
  } else {
    return std::nullopt;
  }
  return Root{sizeBytes == 0 ? kUnbounded : kVariable, abi::Space::Local, sizeBytes,
              value.getPointerAlignment(layout)};
}

bool isPlainlyInside(const Access& access) {
  const std::optional<uint64_t> sizeBytes = access.constantSize();
  if (!sizeBytes || !access.address()->getType()->isPointerTy()) return false;
  const DataLayout& layout = access.instruction->getDataLayout();
  APInt offset(layout.getIndexTypeSizeInBits(access.address()->getType()), access.offsetBytes,
               /*isSigned=*/true);
  const std::optional<Root> variable = variableAt(
      *access.address()->stripAndAccumulateConstantOffsets(layout, offset, true), layout);
  return variable && variable->kind == kVariable && offset.ult(variable->sizeBytes) &&
         *sizeBytes <= variable->sizeBytes - offset.getZExtValue() &&
         commonAlignment(variable->alignment, offset.getZExtValue()) >= access.alignment &&
         (access.isRead() || variable->space != abi::Space::Constant);
}

}  // namespace cudamem::pass
