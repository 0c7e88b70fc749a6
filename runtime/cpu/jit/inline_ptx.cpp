#include "cpu/jit/inline_ptx.h"

#include <llvm/ADT/ScopeExit.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include "cpu/jit/ptx_operation.h"

using namespace llvm;

namespace cudamem::cpu {
namespace {

// Splits a template into words, which may hold dots and "::", and single other characters.
class Lexer {
 public:
  explicit Lexer(StringRef text) : rest_(text) { next(); }

  [[nodiscard]] StringRef peek() const { return token_; }

  StringRef next() {
    skipSpace();
    size_t length = 0;
    while (length < rest_.size()) {
      const StringRef here = rest_.substr(length);
      if (here.starts_with("${")) {
        length += std::min(here.find('}'), here.size() - 1) + 1;
      } else if (here.starts_with("::")) {
        length += 2;
      } else if (isAlnum(here.front()) || StringRef("_$%.").contains(here.front())) {
        ++length;
      } else {
        break;
      }
    }
    const StringRef token = rest_.take_front(std::max<size_t>(length, 1));
    rest_ = rest_.substr(token.size());
    return std::exchange(token_, token);
  }

  bool skip(StringRef token) {
    if (token_ != token) return false;
    next();
    return true;
  }

  void expect(StringRef token) {
    if (!skip(token)) fail();
  }

  [[noreturn]] void fail() const {
    throw Unsupported("inline PTX that has '" + token_.str() + "'");
  }

 private:
  void skipSpace() {
    for (rest_ = rest_.ltrim(); rest_.starts_with("//") || rest_.starts_with("/*");) {
      rest_ = rest_.split(rest_.starts_with("//") ? "\n" : "*/").second.ltrim();
    }
  }

  StringRef rest_;
  StringRef token_;
};

// Fills a function that takes the statement's inputs and returns its outputs. Each register is a
// variable, which the optimiser turns into values.
class Translator {
 public:
  Translator(Emitter& ir, Function& function, const CallInst& call)
      : ir_(ir),
        function_(function),
        call_(call),
        statement_(*cast<InlineAsm>(call.getCalledOperand())),
        lexer_(statement_.getAsmString()) {}

  void run() {
    ir_.SetInsertPoint(BasicBlock::Create(ir_.getContext(), "", &function_));
    ir_.SetCurrentDebugLocation({});
    Instruction* end = ir_.CreateUnreachable();
    ir_.SetInsertPoint(end);
    carry_ = ir_.newVariable(ir_.getInt1Ty());
    bindOperands();
    while (!lexer_.peek().empty()) translateStatement();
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

  void translateStatement() {
    if (lexer_.skip(";")) return;
    if (lexer_.skip("{")) {
      scopes_.emplace_back();
      return;
    }
    if (scopes_.size() > 1 && lexer_.skip("}")) return scopes_.pop_back();
    if (lexer_.peek().starts_with(".reg")) return declareRegisters();
    if (lexer_.skip(".pragma")) {
      while (!lexer_.peek().empty() && lexer_.next() != ";") continue;
      return;
    }
    Instruction* join = lexer_.skip("@") ? ir_.beginIf(readValue()) : nullptr;
    const StringRef word = lexer_.next();
    if (lexer_.skip(":")) return placeLabel(word);
    if (word.split('.').first == "bra") {
      branchTo(lexer_.next());
    } else {
      translateInstruction(word);
    }
    if (join != nullptr) ir_.SetInsertPoint(join);
  }

  void declareRegisters() {
    StringRef typeName = lexer_.next().drop_front(strlen(".reg"));
    if (typeName.empty()) typeName = lexer_.next();
    const std::optional<PtxType> type = PtxType::named(typeName.substr(1));
    if (!type) throw Unsupported("a register of type " + typeName.str());
    do {
      const StringRef name = lexer_.next();
      unsigned count = 0;
      if (lexer_.skip("<") && (lexer_.next().getAsInteger(10, count) || !lexer_.skip(">"))) {
        lexer_.fail();
      }
      for (unsigned index = 0; index < std::max(count, 1U); ++index) {
        scopes_.back()[count != 0 ? name.str() + utostr(index) : name.str()] =
            ir_.newVariable(type->in(ir_));
      }
    } while (lexer_.skip(","));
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

  void translateInstruction(StringRef mnemonic) {
    SmallVector<AllocaInst*> destinations;
    Values sources;
    try {
      readOperands(mnemonic, destinations, sources);
    } catch (const Unsupported& reason) {
      throw Unsupported("the instruction " + mnemonic.str() + " in " + reason.what());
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

  static bool hasNoResult(StringRef mnemonic) {
    const StringRef opcode = mnemonic.split('.').first;
    if (opcode == "bar" || opcode == "barrier") return !mnemonic.contains(".red");
    return is_contained({"cp", "nanosleep", "pmevent", "setmaxnreg"}, opcode);
  }

  void readOperands(StringRef mnemonic, SmallVectorImpl<AllocaInst*>& destinations,
                    Values& sources) {
    const auto atEnd = [&] { return lexer_.peek() == ";" || lexer_.peek().empty(); };
    if (!atEnd() && lexer_.peek() != "[" && !hasNoResult(mnemonic)) {
      do {
        readGroup([&] { destinations.push_back(lexer_.skip("_") ? nullptr : readVariable()); });
      } while (lexer_.skip("|"));
      if (!atEnd()) lexer_.expect(",");
    }
    while (!atEnd()) {
      readGroup([&] { sources.push_back(lexer_.peek() == "[" ? readAddress() : readValue()); });
      if (!atEnd()) lexer_.expect(",");
    }
  }

  template <class Read>
  void readGroup(Read read) {
    if (!lexer_.skip("{")) return read();
    do {
      read();
    } while (lexer_.skip(","));
    lexer_.expect("}");
  }

  Value* readAddress() {
    lexer_.expect("[");
    Value* address = ir_.castBits(readValue(), ir_.getInt64Ty());
    while (!lexer_.skip("]")) {
      if (lexer_.peek() != "-") lexer_.expect("+");
      address = ir_.CreateAdd(address, ir_.castBits(readValue(), ir_.getInt64Ty(), true));
    }
    return address;
  }

  Value* readValue() {
    if (lexer_.skip("!")) return ir_.CreateIsNull(readValue());
    if (lexer_.skip("-")) {
      Value* value = readValue();
      return value->getType()->isFloatingPointTy() ? ir_.CreateFNeg(value) : ir_.CreateNeg(value);
    }
    if (lexer_.skip("(")) {
      Value* value = readValue();
      lexer_.expect(")");
      return value;
    }
    if (lexer_.skip("WARP_SZ")) return ir_.getInt32(kWarpLanes);
    const StringRef word = lexer_.peek();
    if (!word.empty() && isDigit(word.front())) return readNumber();
    if (word.starts_with("%") && findVariable(word) == nullptr) {
      return emitSpecialRegister(ir_, lexer_.next().ltrim('%'));
    }
    AllocaInst* variable = readVariable();
    Value* immediate = immediates_.lookup(variable);
    return immediate != nullptr ? immediate : load(variable);
  }

  Value* readNumber() {
    StringRef word = lexer_.peek();
    uint64_t bits = 0;
    double real = 0;
    Value* value = nullptr;
    if (word.starts_with_insensitive("0f") || word.starts_with_insensitive("0d")) {
      Type* type = toLower(word[1]) == 'f' ? ir_.getFloatTy() : ir_.getDoubleTy();
      if (!word.substr(2).getAsInteger(16, bits)) value = ir_.castBits(ir_.getInt64(bits), type);
    } else if (!word.rtrim('U').getAsInteger(0, bits)) {
      value = ir_.getInt64(bits);
    } else if (!word.getAsDouble(real)) {
      value = ConstantFP::get(ir_.getDoubleTy(), real);
    }
    if (value == nullptr) lexer_.fail();
    lexer_.next();
    return value;
  }

  AllocaInst* findVariable(StringRef name) {
    size_t index = 0;
    if (name.starts_with("$") && !name.substr(1).trim("{}").getAsInteger(10, index)) {
      return index < operands_.size() ? operands_[index] : nullptr;
    }
    for (const StringMap<AllocaInst*>& scope : reverse(scopes_)) {
      if (AllocaInst* variable = scope.lookup(name)) return variable;
    }
    return nullptr;
  }

  AllocaInst* readVariable() {
    AllocaInst* variable = findVariable(lexer_.peek());
    if (variable == nullptr) lexer_.fail();
    lexer_.next();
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
  Lexer lexer_;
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
