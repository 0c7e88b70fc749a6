#include "cpu/jit/variables.h"

#include <llvm/IR/Constants.h>

#include <cstring>

#include "cpu/jit/emitter.h"
#include "cpu/machine/machine.h"

using namespace llvm;

namespace cudamem::cpu {
namespace {

class ConstantWriter {
 public:
  ConstantWriter(const DataLayout& layout, const Addresses& addresses)
      : layout_(layout), addresses_(addresses) {}

  // The memory is zero already.
  void write(const Constant& value, std::byte* to) const {
    if (value.isNullValue() || isa<UndefValue>(value)) return;
    Type* type = value.getType();
    if (const auto* data = dyn_cast<ConstantDataSequential>(&value)) {
      const StringRef bytes = data->getRawDataValues();
      std::memcpy(to, bytes.data(), bytes.size());
    } else if (auto* structure = dyn_cast<StructType>(type)) {
      for (const auto [index, offset] :
           enumerate(layout_.getStructLayout(structure)->getMemberOffsets())) {
        write(*value.getAggregateElement(index), to + offset.getFixedValue());
      }
    } else if (type->isArrayTy() || type->isVectorTy()) {
      for (unsigned index = 0; const Constant* element = value.getAggregateElement(index);
           ++index) {
        write(*element, to + index * layout_.getTypeAllocSize(element->getType()).getFixedValue());
      }
    } else {
      std::memcpy(to, bitsOf(value).getRawData(), layout_.getTypeStoreSize(type));
    }
  }

 private:
  [[nodiscard]] APInt bitsOf(const Constant& value) const {
    if (const auto* integer = dyn_cast<ConstantInt>(&value)) return integer->getValue();
    if (const auto* real = dyn_cast<ConstantFP>(&value)) return real->getValue().bitcastToAPInt();
    if (const auto* alias = dyn_cast<GlobalAlias>(&value)) return bitsOf(*alias->getAliasee());
    // What has no address here cannot be called or read through the pointer either.
    if (const auto* global = dyn_cast<GlobalValue>(&value)) return {64, addresses_.lookup(global)};
    if (value.isNullValue()) return {64, 0};
    if (const auto* element = dyn_cast<GEPOperator>(&value)) {
      APInt offset(64, 0);
      if (element->accumulateConstantOffset(layout_, offset)) {
        return bitsOf(*cast<Constant>(element->getPointerOperand())) + offset;
      }
    }
    const auto* expression = dyn_cast<ConstantExpr>(&value);
    if (expression == nullptr || !expression->isCast()) {
      throw Unsupported("a device variable whose initial value is computed from addresses");
    }
    return bitsOf(*expression->getOperand(0))
        .zextOrTrunc(layout_.getTypeSizeInBits(value.getType()));
  }

  const DataLayout& layout_;
  const Addresses& addresses_;
};

}  // namespace

bool needsStorage(const GlobalVariable& variable) {
  return variable.hasInitializer() && variable.getAddressSpace() != kSharedAddressSpace &&
         !variable.getName().starts_with("llvm.");
}

void allocateVariables(const Module& module, Addresses& addresses) {
  const DataLayout& layout = module.getDataLayout();
  for (const GlobalVariable& variable : module.globals()) {
    if (!needsStorage(variable)) continue;
    // Room to align it, which also keeps it from touching the next one.
    const uint64_t alignment = std::max<uint64_t>(layout.getPreferredAlign(&variable).value(), 32);
    const uint64_t base = machine().memory.allocate(
        layout.getTypeAllocSize(variable.getValueType()) + alignment, core::MemoryKind::Variable);
    if (base == 0) throw Unsupported("device variables that are larger than this machine's memory");
    addresses[&variable] = core::alignUp(base, alignment);
  }
}

void initialiseVariables(const Module& module, const Addresses& addresses) {
  const ConstantWriter writer(module.getDataLayout(), addresses);
  for (const GlobalVariable& variable : module.globals()) {
    if (!needsStorage(variable)) continue;
    auto* storage = pointerTo<std::byte>(addresses.at(&variable));
    std::memset(storage, 0, module.getDataLayout().getTypeAllocSize(variable.getValueType()));
    writer.write(*variable.getInitializer(), storage);
  }
}

}  // namespace cudamem::cpu
