#include "lift/carried.h"

#include <llvm/ADT/StringExtras.h>

#include "ir/address_spaces.h"
#include "lift/memory.h"
#include "lift/unsupported.h"
#include "ptx/operands.h"

using namespace llvm;

namespace cudamem::pass {
namespace {

class Carrier {
 public:
  Carrier(Frame& frame, ArrayRef<const ptx::Statement*> instructions)
      : frame_(frame), ir_(frame.builder()), instructions_(instructions) {
    for (const ptx::Statement* instruction : instructions) {
      const std::optional<ptx::InstructionInfo> info = ptx::describe(*instruction);
      if (!info) throw Unsupported("we do not know the instruction " + instruction->opcode[0]);
      infos_.push_back(*info);
      effect_ = std::max(effect_, info->effect);
      if (info->writesFirstOperand) addOutputs(*instruction, *info);
    }
  }

  void emit() {
    std::string text;
    for (const auto& [instruction, info] : zip_equal(instructions_, infos_))
      text += textOf(*instruction, info);
    if (!before_.empty()) text = "{" + before_ + text + after_ + "}";

    SmallVector<std::string> constraints;
    SmallVector<Type*> types;
    // Among several instructions, an output may be written before an input is read.
    const char* prefix = instructions_.size() > 1 ? "=&" : "=";
    for (const Output& output : outputs_) {
      constraints.push_back(prefix +
                            std::string(constraintFor(types.emplace_back(output.held.type()))));
    }
    for (const Value* input : inputs_) constraints.emplace_back(constraintFor(input->getType()));
    for (const auto [index, output] : enumerate(outputs_)) {
      if (!output.isTied) continue;
      constraints.push_back(utostr(index));
      inputs_.push_back(ir_.CreateLoad(output.held.type(), output.held.slot));
    }
    Type* result = types.empty()       ? ir_.getVoidTy()
                   : types.size() == 1 ? types[0]
                                       : StructType::get(ir_.getContext(), types);
    CallInst* call = emitAssembly(ir_, result, text, join(constraints, ","), inputs_, effect_);
    for (const auto [index, output] : enumerate(outputs_)) {
      ir_.CreateStore(types.size() == 1 ? call : ir_.CreateExtractValue(call, index),
                      output.held.slot);
    }
  }

 private:
  struct Output {
    Register held;
    bool isTied;  // It starts with the register's old value.
    bool isWritten = false;
  };

  Output* outputFor(const Register& held) {
    auto* found =
        find_if(outputs_, [&](const Output& output) { return output.held.slot == held.slot; });
    return found != outputs_.end() ? found : nullptr;
  }

  void addOutputs(const ptx::Statement& instruction, const ptx::InstructionInfo& info) {
    ptx::replaceNames(instruction.operands[0], [&](StringRef name) {
      const std::optional<Register> held = frame_.findRegister(name);
      if (held && outputFor(*held) == nullptr) {
        // A video instruction may write only a part.
        const bool keepsSome = info.readsFirstOperand || !instruction.predicate.empty() ||
                               instruction.operands[0].find('.') != std::string::npos;
        outputs_.push_back({*held, keepsSome});
      }
      return std::string();
    });
  }

  std::string input(Value* value) {
    inputs_.push_back(value);
    return "$" + utostr(outputs_.size() + inputs_.size() - 1);
  }

  // An instruction that wants a register of 8 bits gets one of its own.
  std::string narrowed(const std::string& operand, bool isRead, bool isWritten) {
    std::string name = "byte" + utostr(before_.size());
    before_ += ".reg .b8 " + name + ";";
    if (isRead) before_ += "cvt.u8.u16 " + name + "," + operand + ";";
    if (isWritten) after_ += "cvt.u16.u8 " + operand + "," + name + ";";
    return name;
  }

  std::string textOfName(StringRef name, bool isWritten) {
    if (const std::optional<Register> held = frame_.findRegister(name)) {
      Output* output = outputFor(*held);
      const bool isOutput = output != nullptr && (isWritten || output->isWritten);
      const std::string operand = isOutput ? "$" + utostr(output - outputs_.begin())
                                           : input(ir_.CreateLoad(held->type(), held->slot));
      return held->isByte ? narrowed(operand, !isOutput || output->isTied, isWritten) : operand;
    }
    if (const Value* variable = frame_.findMemory(name)) {
      return input(frame_.read(
          name, variable->getType()->getPointerAddressSpace() == kSharedSpace ? 32 : 64));
    }
    if (!name.starts_with("%") && name != "_" && name != "WARP_SZ")
      throw Unsupported("we do not know the name " + name);
    if (name.starts_with("%clock") || name.starts_with("%globaltimer") || name.starts_with("%pm")) {
      effect_ = std::max(effect_, ptx::Effect::Other);
    }
    return name.str();
  }

  std::string textOfOperand(StringRef operand, bool isWritten) {
    return ptx::replaceNames(operand, [&](StringRef name) { return textOfName(name, isWritten); });
  }

  std::string textOfAddress(const ptx::Sum& sum, StringRef space) {
    const std::string base = !space.starts_with("shared")    ? input(pointerFor(frame_, sum.base))
                             : ptx::integerLiteral(sum.base) ? input(frame_.read(sum.base, 32))
                                                             : textOfOperand(sum.base, false);
    return "[" + base + (sum.offset.empty() ? "" : "+" + sum.offset.str()) + "]";
  }

  std::string textOf(const ptx::Statement& instruction, const ptx::InstructionInfo& info) {
    const SmallVector<StringRef, 2> spaces = ptx::spacesOf(instruction);
    const unsigned bits = ptx::bitsOfType(instruction.opcode.back());
    const bool mayContract = is_contained({"mul", "add", "sub"}, instruction.opcode[0]);
    SmallVector<std::string> operands;
    size_t addresses = 0;
    for (const auto& [index, operand] : enumerate(instruction.operands)) {
      const std::optional<ptx::Sum> address =
          info.takesAddresses ? ptx::addressIn(operand) : std::nullopt;
      if (address) {
        // A copy names its destination's space and then its source's. Its barrier is in the first.
        operands.push_back(textOfAddress(
            *address, spaces.empty() ? "" : spaces[addresses < spaces.size() ? addresses : 0]));
      } else if (mayContract && ptx::floatLiteral(operand, bits)) {
        operands.push_back(input(frame_.read(operand, bits)));  // See contractions.h.
      } else {
        operands.push_back(textOfOperand(operand, index == 0 && info.writesFirstOperand));
      }
      addresses += operand.starts_with("[") ? 1 : 0;
    }
    std::string text;
    if (!instruction.predicate.empty()) {
      text = (instruction.isNegated ? "@!" : "@") + textOfName(instruction.predicate, false) + " ";
    }
    if (info.writesFirstOperand) {
      for (const StringRef name : ptx::elementsOf(instruction.operands[0])) {
        if (const std::optional<Register> held = frame_.findRegister(name))
          outputFor(*held)->isWritten = true;
      }
    }
    // Addresses of these spaces have become generic ones.
    const auto isKept = [&](StringRef word) {
      return !info.takesAddresses || !is_contained({"local", "const", "param"}, word);
    };
    return text + join(to_vector(make_filter_range(instruction.opcode, isKept)), ".") + " " +
           join(operands, ",") + ";";
  }

  Frame& frame_;
  IRBuilder<>& ir_;
  ArrayRef<const ptx::Statement*> instructions_;
  SmallVector<ptx::InstructionInfo, 1> infos_;
  ptx::Effect effect_ = ptx::Effect::None;
  SmallVector<Output> outputs_;
  SmallVector<Value*> inputs_;
  std::string before_;
  std::string after_;
};

}  // namespace

const char* constraintFor(const Type* type) {
  switch (type->isPointerTy() ? 64 : type->getIntegerBitWidth()) {
    case 1:
      return "b";
    case 16:
      return "h";
    case 32:
      return "r";
    case 64:
      return "l";
    default:
      return "q";
  }
}

CallInst* emitAssembly(IRBuilderBase& builder, Type* result, StringRef text,
                       std::string constraints, ArrayRef<Value*> arguments, ptx::Effect effect) {
  if (effect != ptx::Effect::None) constraints += constraints.empty() ? "~{memory}" : ",~{memory}";
  const auto types =
      to_vector(map_range(arguments, [](const Value* value) { return value->getType(); }));
  CallInst* call = builder.CreateCall(InlineAsm::get(FunctionType::get(result, types, false), text,
                                                     constraints, effect > ptx::Effect::Reads),
                                      arguments);
  call->setDoesNotThrow();
  if (effect <= ptx::Effect::Reads) {
    call->setMemoryEffects(effect == ptx::Effect::None ? MemoryEffects::none()
                                                       : MemoryEffects::readOnly());
    call->addFnAttr(Attribute::WillReturn);
  }
  if (effect == ptx::Effect::Meets) call->setConvergent();
  return call;
}

void carry(Frame& frame, ArrayRef<const ptx::Statement*> instructions) {
  Carrier(frame, instructions).emit();
}

}  // namespace cudamem::pass
