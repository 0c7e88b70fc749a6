#include "bounds/constant_faults.h"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

#include "analysis/accesses.h"
#include "analysis/pointer_origin.h"
#include "ir/pointer_marks.h"

using namespace llvm;

namespace cudamem::pass {
namespace {

struct ConstantFault {
  Value* base;
  int64_t offsetBytes;
};

bool writesConstant(const Access& access) {
  const auto* global = dyn_cast<GlobalVariable>(getUnderlyingObject(access.address()));
  return !access.isRead() && global != nullptr && global->getAddressSpace() == kConstantSpace;
}

std::optional<ConstantFault> constantFaultOf(const Access& access) {
  const DataLayout& layout = access.instruction->getDataLayout();
  if (access.address()->getType()->getPointerAddressSpace() != kGenericSpace) return std::nullopt;
  if (writesConstant(access)) return ConstantFault{access.address(), 0};
  APInt offset(layout.getIndexTypeSizeInBits(access.address()->getType()), 0);
  Value* base = access.address()->stripAndAccumulateConstantOffsets(layout, offset, true);
  const std::optional<Root> variable = variableAt(*base, layout);
  const std::optional<uint64_t> sizeBytes = access.constantSize();
  if (!variable || variable->kind != kVariable || !sizeBytes ||
      (offset.ult(variable->sizeBytes) &&
       *sizeBytes <= variable->sizeBytes - offset.getZExtValue())) {
    return std::nullopt;
  }
  return ConstantFault{base, offset.getSExtValue()};
}

}  // namespace

void hideConstantFaults(Function& function) {
  for (Instruction& instruction : instructions(function)) {
    if (!isa<LoadInst, StoreInst, AtomicRMWInst, AtomicCmpXchgInst, MemIntrinsic>(instruction)) {
      continue;
    }
    for (const Access& access : accessesOf(instruction).list) {
      const std::optional<ConstantFault> fault = constantFaultOf(access);
      if (!fault) continue;
      IRBuilder<> builder(&instruction);
      Value* base = emitMark(builder, PointerMark::Opaque,
                             builder.CreateAddrSpaceCast(fault->base, builder.getPtrTy()));
      instruction.setOperand(access.addressOperand,
                             builder.CreatePtrAdd(base, builder.getInt64(fault->offsetBytes)));
    }
  }
}

void dropConstantWrites(Module& module) {
  for (Function& function : module) {
    for (Instruction& instruction : make_early_inc_range(instructions(function))) {
      if (none_of(accessesOf(instruction).list, writesConstant)) continue;
      if (!instruction.use_empty()) {
        instruction.replaceAllUsesWith(Constant::getNullValue(instruction.getType()));
      }
      instruction.eraseFromParent();
    }
  }
}

}  // namespace cudamem::pass
