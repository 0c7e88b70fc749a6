#include "cpu/jit/inline_ptx.h"

#include <llvm/ADT/ScopeExit.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include "cpu/jit/ptx_operation.h"
#include "ptx/inline_ptx.h"
#include "ptx/instructions.h"
#include "ptx/module.h"
#include "ptx/operands.h"

using namespace llvm;

namespace cudamem::cpu {
namespace {

// Fills a function that takes the statement's inputs and returns its outputs. Each register is a
// variable, which the optimiser turns into values.
class Translator {
 public:
  Translator(Emitter& ir, Function& function, const CallInst& call)
      : ir_(ir),
        function_(function),
        call_(call),
        statement_(*cast<InlineAsm>(call.getCalledOperand())) {}

  void run() {
    ir_.SetInsertPoint(BasicBlock::Create(ir_.getContext(), "", &function_));
    ir_.SetCurrentDebugLocation({});
    Instruction* end = ir_.CreateUnreachable();
    ir_.SetInsertPoint(end);
    carry_ = ir_.newVariable(ir_.getInt1Ty());
    bindOperands();
    for (const ptx::Statement& each : ptx::parseTemplate(statement_.getAsmString()))
      translate(each);
    for (const auto& [name, label] : labels_) {
      if (label->empty()) throw Unsupported("a branch out of an asm statement");
    }
    returnOutputs();
    end->eraseFromParent();
  }

 private:
  void bindOperands() {
    Type* result = function_.getReturnType();
    auto* argument = function_.arg_begin();
    for (const InlineAsm::ConstraintInfo& constraint : statement_.ParseConstraints()) {
      if (constraint.isIndirect) throw Unsupported("inline PTX with a memory operand");
      if (constraint.Type == InlineAsm::isOutput) {
        Type* type = result->isStructTy() ? result->getStructElementType(outputCount_) : result;
        operands_.push_back(ir_.newVariable(type));
        ir_.CreateStore(Constant::getNullValue(type), operands_.back());
        ++outputCount_;
      } else if (constraint.Type == InlineAsm::isInput) {
        size_t tied = 0;
        const bool isTied = !StringRef(constraint.Codes.front()).getAsInteger(10, tied);
        operands_.push_back(isTied ? operands_[tied] : ir_.newVariable(argument->getType()));
        if (constraint.Codes.front() == "n") {
          const auto* number = dyn_cast<ConstantInt>(call_.getArgOperand(argument->getArgNo()));
          if (number != nullptr)
            immediates_[operands_.back()] = ir_.getInt64(number->getSExtValue());
        }
        store(argument++, operands_.back(), /*isSigned=*/false);
      }
    }
  }

  void returnOutputs() {
    Values outputs;
    for (size_t index = 0; index < outputCount_; ++index) outputs.push_back(load(operands_[index]));
    if (outputs.empty()) {
      ir_.CreateRetVoid();
    } else if (function_.getReturnType()->isStructTy()) {
      ir_.CreateAggregateRet(outputs.data(), outputs.size());
    } else {
      ir_.CreateRet(outputs.front());
    }
  }

  void translate(const ptx::Statement& statement) {
    using Kind = ptx::Statement::Kind;
    if (statement.kind == Kind::OpenScope) {
      scopes_.emplace_back();
    } else if (statement.kind == Kind::CloseScope) {
      if (scopes_.size() > 1) scopes_.pop_back();
    } else if (statement.kind == Kind::Label) {
      placeLabel(statement.operands[0]);
    } else if (statement.kind == Kind::Directive) {
      if (!statement.is("pragma")) declareRegisters(statement);
    } else {
      const std::string guard = (statement.isNegated ? "!" : "") + statement.predicate;
      Instruction* join = guard.empty() ? nullptr : ir_.beginIf(valueOf(guard));
      if (statement.is("bra") && statement.operands.size() == 1) {
        branchTo(statement.operands[0]);
      } else {
        translateInstruction(statement);
      }
      if (join != nullptr) ir_.SetInsertPoint(join);
    }
  }

  void declareRegisters(const ptx::Statement& declaration) {
    const std::optional<PtxType> type = declaration.opcode.size() == 2 && declaration.is("reg")
                                            ? PtxType::named(declaration.opcode[1])
                                            : std::nullopt;
    if (!type) throw Unsupported("inline PTX that has ." + declaration.mnemonic());
    for (const ptx::Variable& variable : ptx::variablesOf(declaration)) {
      for (uint64_t index = 0; index < std::max<uint64_t>(variable.registers, 1); ++index) {
        scopes_.back()[variable.name + (variable.registers != 0 ? utostr(index) : "")] =
            ir_.newVariable(type->in(ir_));
      }
    }
  }

  BasicBlock* label(StringRef name) {
    BasicBlock*& block = labels_[name];
    if (block == nullptr) block = BasicBlock::Create(ir_.getContext(), "", &function_);
    return block;
  }

  // Ends the current block with a branch, and goes on in a new one, which it returns.
  BasicBlock* branchTo(StringRef name) {
    BasicBlock* block = ir_.GetInsertBlock();
    BasicBlock* rest = block->splitBasicBlock(ir_.GetInsertPoint());
    block->getTerminator()->setSuccessor(0, label(name));
    ir_.SetInsertPoint(rest->begin());
    return rest;
  }

  void placeLabel(StringRef name) {
    if (!label(name)->empty()) throw Unsupported("inline PTX with two labels " + name.str());
    BranchInst::Create(branchTo(name), label(name));
  }

  void translateInstruction(const ptx::Statement& instruction) {
    const std::string mnemonic = instruction.mnemonic();
    SmallVector<AllocaInst*> destinations;
    Values sources;
    try {
      readOperands(instruction, destinations, sources);
    } catch (const Unsupported& reason) {
      throw Unsupported("the instruction " + mnemonic + " in " + reason.what());
    }
    PtxOperation op(ir_, mnemonic, sources, destinations.size(), carry_);
    if (is_contained({"addc", "subc", "madc"}, op.opcode()) && !carryIsSet_) {
      throw Unsupported("a carry that passes from one asm statement to another");
    }
    carryIsSet_ |= op.has("cc");
    const bool isSigned = !op.types().empty() && op.type().isSigned();
    for (const auto [destination, value] : zip(destinations, op.emit())) {
      if (destination != nullptr) store(value, destination, isSigned);
    }
  }

  void readOperands(const ptx::Statement& instruction, SmallVectorImpl<AllocaInst*>& destinations,
                    Values& sources) {
    const bool hasResults =
        ptx::describe(instruction).value_or(ptx::InstructionInfo{}).writesFirstOperand;
    for (const auto& [index, operand] : enumerate(instruction.operands)) {
      if (const std::optional<ptx::Sum> sum = ptx::addressIn(operand)) {
        sources.push_back(
            ir_.CreateAdd(ir_.castBits(valueOf(sum->base), ir_.getInt64Ty()),
                          ir_.castBits(valueOf(sum->offset.empty() ? "0" : sum->offset),
                                       ir_.getInt64Ty(), true)));
        continue;
      }
      for (const StringRef element : ptx::elementsOf(operand)) {
        if (index == 0 && hasResults) {
          destinations.push_back(element == "_" ? nullptr : variableNamed(element));
        } else {
          sources.push_back(valueOf(element));
        }
      }
    }
  }

  Value* valueOf(StringRef operand) {
    if (operand.consume_front("!")) return ir_.CreateIsNull(valueOf(operand));
    if (operand.consume_front("-")) {
      Value* value = valueOf(operand);
      return value->getType()->isFloatingPointTy() ? ir_.CreateFNeg(value) : ir_.CreateNeg(value);
    }
    if (operand == "WARP_SZ") return ir_.getInt32(kWarpLanes);
    for (Type* type : {ir_.getFloatTy(), ir_.getDoubleTy()}) {
      if (const auto bits = ptx::floatLiteral(operand, type->getScalarSizeInBits())) {
        return ir_.castBits(ir_.getInt64(*bits), type);
      }
    }
    if (const std::optional<int64_t> number = ptx::integerLiteral(operand))
      return ir_.getInt64(*number);
    if (double real = 0;
        !operand.empty() && isDigit(operand.front()) && !operand.getAsDouble(real)) {
      return ConstantFP::get(ir_.getDoubleTy(), real);
    }
    if (operand.starts_with("%") && findVariable(operand) == nullptr) {
      return emitSpecialRegister(ir_, operand.ltrim('%'));
    }
    AllocaInst* variable = variableNamed(operand);
    Value* immediate = immediates_.lookup(variable);
    return immediate != nullptr ? immediate : load(variable);
  }

  AllocaInst* findVariable(StringRef name) {
    if (const std::optional<unsigned> index = ptx::templateOperand(name)) {
      return *index < operands_.size() ? operands_[*index] : nullptr;
    }
    for (const StringMap<AllocaInst*>& scope : reverse(scopes_)) {
      if (AllocaInst* variable = scope.lookup(name)) return variable;
    }
    return nullptr;
  }

  AllocaInst* variableNamed(StringRef name) {
    AllocaInst* variable = findVariable(name);
    if (variable == nullptr) throw Unsupported("inline PTX that has '" + name.str() + "'");
    return variable;
  }

  Value* load(AllocaInst* variable) {
    return ir_.CreateLoad(variable->getAllocatedType(), variable);
  }

  void store(Value* value, AllocaInst* variable, bool isSigned) {
    ir_.CreateStore(ir_.castBits(value, variable->getAllocatedType(), isSigned), variable);
  }

  Emitter& ir_;
  Function& function_;
  const CallInst& call_;
  const InlineAsm& statement_;
  SmallVector<AllocaInst*> operands_;
  DenseMap<AllocaInst*, Value*> immediates_;
  size_t outputCount_ = 0;
  SmallVector<StringMap<AllocaInst*>, 2> scopes_{1};
  StringMap<BasicBlock*> labels_;
  AllocaInst* carry_ = nullptr;
  bool carryIsSet_ = false;
};

}  // namespace

void lowerInlinePtx(Emitter& ir, CallInst& call) {
  Function* body =
      Function::Create(call.getFunctionType(), GlobalValue::InternalLinkage, "", call.getModule());
  const scope_exit discard([&] {
    ir.ClearInsertionPoint();
    body->eraseFromParent();
  });
  Translator(ir, *body, call).run();
  call.setAttributes({});
  call.setCalledFunction(body);
  InlineFunctionInfo info;
  InlineFunction(call, info, /*MergeAttributes=*/false, nullptr, /*InsertLifetime=*/false);
}

}  // namespace cudamem::cpu
