#include "lift/memory.h"

#include "ir/address_spaces.h"
#include "lift/unsupported.h"
#include "ptx/instructions.h"
#include "ptx/operands.h"

using namespace llvm;

namespace cudamem::pass {
namespace {

StringRef spaceNamedBy(const ptx::Statement& instruction) {
  const SmallVector<StringRef, 2> spaces = ptx::spacesOf(instruction);
  return spaces.empty() ? "" : spaces[0].split("::").first;
}

// Whether LLVM gives this qualifier back.
bool isKept(StringRef qualifier) {
  return is_contained({"global", "nc", "volatile", "weak", "v2", "v4"}, qualifier);
}

}  // namespace

bool mustBeLifted(const ptx::Statement& instruction) {
  return (instruction.is("ld") || instruction.is("st")) &&
         is_contained({"local", "param", "const"}, spaceNamedBy(instruction));
}

Value* pointerFor(Frame& frame, StringRef base) {
  IRBuilder<>& ir = frame.builder();
  if (const std::optional<Register> held = frame.findRegister(base)) {
    if (!held->type()->isIntegerTy(64))
      throw Unsupported("it keeps an address that is not shared in 32 bits");
  } else if (Value* variable = frame.findMemory(base)) {
    return ir.CreateAddrSpaceCast(variable, ir.getPtrTy());
  }
  return ir.CreateIntToPtr(frame.read(base, 64), ir.getPtrTy());
}

bool liftAccess(Frame& frame, const ptx::Statement& instruction, uint64_t usedBytes) {
  const bool isLoad = instruction.is("ld");
  if ((!isLoad && !instruction.is("st")) || instruction.operands.size() != 2) return false;
  const StringRef space = spaceNamedBy(instruction);
  const std::optional<ptx::Sum> address = ptx::addressIn(instruction.operands[isLoad ? 1 : 0]);
  const SmallVector<StringRef, 4> elements = ptx::elementsOf(instruction.operands[isLoad ? 0 : 1]);
  const unsigned bits = ptx::bitsOfType(instruction.opcode.back());
  const auto canStore = [&](StringRef element) { return frame.canRead(element, bits); };
  const bool isOrdinary = address && bits >= 8 && isPowerOf2_64(bits * elements.size()) &&
                          (address->offset.empty() || ptx::integerLiteral(address->offset)) &&
                          (isLoad || all_of(elements, canStore));
  if (mustBeLifted(instruction)) {
    if (!isOrdinary) throw Unsupported("we cannot read its " + instruction.mnemonic());
  } else if (!isOrdinary || bits > 64 || bits * elements.size() > 128 ||
             !all_of(drop_end(drop_begin(instruction.opcode)), isKept)) {
    return false;
  }

  IRBuilder<>& ir = frame.builder();
  Value* pointer = pointerFor(frame, address->base);
  const auto at = [&](int64_t offsetBytes) {
    offsetBytes += ptx::integerLiteral(address->offset).value_or(0);
    Value* element =
        offsetBytes != 0 ? ir.CreatePtrAdd(pointer, ir.getInt64(offsetBytes)) : pointer;
    const unsigned addressSpace = space == "local"                        ? kLocalSpace
                                  : space == "global" || space == "const" ? kGlobalSpace
                                                                          : kGenericSpace;
    return ir.CreateAddrSpaceCast(element, ir.getPtrTy(addressSpace));
  };
  // A parameter's members must each be a value of their own.
  const uint64_t allBytes =
      maskTrailingOnes<uint64_t>(std::min<uint64_t>(bits / 8 * elements.size(), 64));
  const size_t step = space == "param" || (usedBytes & allBytes) != allBytes ? 1 : elements.size();
  Type* element = ir.getIntNTy(bits);
  Type* type = step == 1 ? element : FixedVectorType::get(element, step);
  const Align alignment(bits / 8 * step);
  for (size_t first = 0; first < elements.size(); first += step) {
    const auto offsetBytes = static_cast<int64_t>(first * bits / 8);
    const ArrayRef<StringRef> names = ArrayRef(elements).slice(first, step);
    if (!isLoad) {
      Value* value = step == 1 ? frame.read(names[0], bits) : PoisonValue::get(type);
      for (size_t i = 0; step != 1 && i < step; ++i)
        value = ir.CreateInsertElement(value, frame.read(names[i], bits), i);
      ir.CreateAlignedStore(value, at(offsetBytes), alignment, instruction.has("volatile"));
    } else if (step != 1 || offsetBytes >= 64 ||
               (usedBytes >> offsetBytes & maskTrailingOnes<uint64_t>(bits / 8)) != 0) {
      LoadInst* load =
          ir.CreateAlignedLoad(type, at(offsetBytes), alignment, instruction.has("volatile"));
      if (instruction.has("nc") || space == "const") {
        load->setMetadata(LLVMContext::MD_invariant_load, MDNode::get(ir.getContext(), {}));
      }
      for (const auto [i, name] : enumerate(names)) {
        frame.write(name, step == 1 ? load : ir.CreateExtractElement(load, i),
                    instruction.opcode.back().starts_with("s"));
      }
    }
  }
  return true;
}

}  // namespace cudamem::pass
