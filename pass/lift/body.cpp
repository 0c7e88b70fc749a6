#include "lift/body.h"

#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include "ir/functions.h"
#include "lift/carried.h"
#include "lift/integers.h"
#include "lift/memory.h"
#include "lift/unsupported.h"
#include "ptx/operands.h"

using namespace llvm;

namespace cudamem::pass {
namespace {

using Kind = ptx::Statement::Kind;

bool usesCarry(const ptx::Statement& statement) {
  return statement.is("addc") || statement.is("subc") || statement.is("madc");
}

class BodyLifter {
 public:
  BodyLifter(Function& function, const ptx::Function& source, Symbols& symbols,
             Locations& locations)
      : function_(function),
        source_(source),
        locations_(locations),
        frame_(function, symbols),
        ir_(frame_.builder()),
        statements_(ptx::parseStatements(source.body, source.bodyLine)) {}

  void lift() {
    locations_.beginFunction(function_, source_);
    declareParams();
    goOnIn(newBlock());
    for (; next_ < statements_.size(); ++next_) liftStatement(statements_[next_]);
    if (depth_ != 0) throw Unsupported("its braces do not match");
    liftReturn();
    keepLoopsRolled();
    removeDeadBlocks();
    frame_.promoteRegisters();
  }

 private:
  BasicBlock* newBlock() { return BasicBlock::Create(function_.getContext(), "", &function_); }

  // Falls through into the block, which takes its place in the text's order.
  void goOnIn(BasicBlock* block) {
    if (ir_.GetInsertBlock()->getTerminator() == nullptr) ir_.CreateBr(block);
    block->moveAfter(ir_.GetInsertBlock());
    ir_.SetInsertPoint(block);
  }

  void store(StringRef name, Value* value) {
    if (value->getType()->isPointerTy())
      value = frame_.vouchFor(ir_.CreatePtrToInt(value, ir_.getInt64Ty()));
    if (frame_.findRegister(name) || name == "_") {
      if (!value->getType()->isIntegerTy()) throw Unsupported("it passes an array in a register");
      return frame_.write(name, value);
    }
    ir_.CreateStore(value, slotFor(name, value->getType()));
  }

  Value* load(StringRef name, Type* type) {
    if (type->isPointerTy()) return ir_.CreateIntToPtr(load(name, ir_.getInt64Ty()), type);
    if (type->isIntegerTy() && (frame_.findRegister(name) || ptx::integerLiteral(name))) {
      return frame_.read(name, type->getIntegerBitWidth());
    }
    return ir_.CreateLoad(type, slotFor(name, type));
  }

  AllocaInst* slotFor(StringRef name, Type* type) {
    auto* slot = dyn_cast_or_null<AllocaInst>(frame_.findMemory(name));
    const DataLayout& layout = function_.getDataLayout();
    if (slot == nullptr ||
        layout.getTypeStoreSize(slot->getAllocatedType()) < layout.getTypeStoreSize(type)) {
      throw Unsupported("a call's parameter " + name + " does not match its function");
    }
    return slot;
  }

  void declareParams() {
    for (const ptx::Variable& result : source_.results) frame_.declare(result);
    for (const auto& [argument, param] : zip_equal(function_.args(), source_.params)) {
      if (argument.hasByValAttr()) {
        frame_.declareMemory(param.name, &argument);
        continue;
      }
      frame_.declare(param);
      if (param.isTypedPointer)
        argument.addAttr(Attribute::get(ir_.getContext(), kTypedPointerAttribute));
      store(param.name, param.isPointer && argument.getType()->isIntegerTy(64)
                            ? frame_.vouchFor(&argument)
                            : &argument);
    }
  }

  // A branch may come before its label.
  void openScope() {
    frame_.openScope();
    ++depth_;
    int depth = 1;
    for (size_t i = next_ + 1; i < statements_.size() && depth > 0; ++i) {
      const ptx::Statement& statement = statements_[i];
      depth += static_cast<int>(statement.kind == Kind::OpenScope) -
               static_cast<int>(statement.kind == Kind::CloseScope);
      if (depth != 1 || statement.kind != Kind::Label) continue;
      if (i + 1 < statements_.size() && statements_[i + 1].is("branchtargets")) {
        tables_[statement.operands[0]] = &statements_[i + 1];
      }
      frame_.declareLabel(statement.operands[0], newBlock());
    }
  }

  void liftStatement(const ptx::Statement& statement) {
    switch (statement.kind) {
      case Kind::OpenScope:
        return openScope();
      case Kind::CloseScope:
        if (depth_-- == 0) throw Unsupported("its braces do not match");
        return frame_.closeScope();
      case Kind::Label:
        return goOnIn(frame_.label(statement.operands[0]));
      case Kind::Directive:
        return liftDirective(statement);
      case Kind::Instruction:
        ir_.SetCurrentDebugLocation(locations_.of(statement));
        liftInstruction(statement);
        usedBytes_ = ~uint64_t{0};
    }
  }

  void liftDirective(const ptx::Statement& directive) {
    if (directive.is("loc")) return locations_.follow(directive);
    if (directive.is("callprototype") || directive.is("calltargets")) return;
    if (directive.is("pragma") && !directive.operands.empty()) {
      StringRef text = StringRef(directive.operands[0]).trim('"');
      if (text == "nounroll") rolled_.push_back(ir_.GetInsertBlock());
      // The load that follows was widened, perhaps past the end of its buffer.
      if (text.consume_front("used_bytes_mask"))
        usedBytes_ = ptx::integerLiteral(text).value_or(-1);
    } else if (!directive.is("branchtargets") && !directive.is("file")) {
      for (const ptx::Variable& variable : ptx::variablesOf(directive)) frame_.declare(variable);
    }
  }

  void liftInstruction(const ptx::Statement& instruction) {
    if (instruction.has("cc")) return carry(frame_, takeCarryChain());
    Value* guard = instruction.predicate.empty()
                       ? nullptr
                       : frame_.read((instruction.isNegated ? "!" : "") + instruction.predicate, 1);
    if (instruction.is("bra") && instruction.operands.size() == 1) {
      BasicBlock* target = frame_.label(instruction.operands[0]);
      BasicBlock* rest = newBlock();
      guard != nullptr ? ir_.CreateCondBr(guard, target, rest) : ir_.CreateBr(target);
      return goOnIn(rest);
    }
    const bool isControl =
        ptx::describe(instruction).value_or(ptx::InstructionInfo{}).effect == ptx::Effect::Control;
    if (isControl || mustBeLifted(instruction)) {
      BasicBlock* rest = isControl || guard != nullptr ? newBlock() : nullptr;
      if (guard != nullptr) {
        BasicBlock* guarded = newBlock();
        ir_.CreateCondBr(guard, guarded, rest);
        goOnIn(guarded);
      }
      isControl ? liftControl(instruction)
                : static_cast<void>(liftAccess(frame_, instruction, usedBytes_));
      if (rest != nullptr) goOnIn(rest);
      return;
    }
    frame_.setGuard(guard);
    const bool isLifted = liftInteger(frame_, instruction);
    frame_.setGuard(nullptr);
    if (!isLifted && (guard != nullptr || !liftAccess(frame_, instruction, usedBytes_)))
      carry(frame_, {&instruction});
  }

  // The carry flag is hidden state, so nothing may come between the instructions that pass it on.
  SmallVector<const ptx::Statement*> takeCarryChain() {
    SmallVector<const ptx::Statement*> chain{&statements_[next_]};
    size_t length = 1;
    for (size_t i = next_ + 1;
         i < statements_.size() && !(statements_[i].has("cc") && !usesCarry(statements_[i])); ++i) {
      const ptx::Statement& statement = statements_[i];
      if (statement.is("loc")) continue;
      const auto info =
          statement.kind == Kind::Instruction ? ptx::describe(statement) : std::nullopt;
      if (!info || (info->effect != ptx::Effect::None && !usesCarry(statement)) ||
          statement.is("cvta"))
        break;
      chain.push_back(&statement);
      if (usesCarry(statement)) length = chain.size();
    }
    chain.resize(length);
    for (; &statements_[next_] != chain.back(); ++next_) {
      if (statements_[next_].is("loc")) locations_.follow(statements_[next_]);
    }
    return chain;
  }

  void liftControl(const ptx::Statement& instruction) {
    if (instruction.is("call")) return liftCall(instruction);
    if (instruction.is("brx")) return liftSwitch(instruction);
    if (instruction.is("ret") || (instruction.is("exit") && source_.isKernel)) return liftReturn();
    if (instruction.is("bra")) throw Unsupported("we cannot read its branch");
    emitEnd(instruction.opcode[0]);
  }

  void emitEnd(const std::string& opcode) {
    emitAssembly(ir_, ir_.getVoidTy(), opcode + ";", "", {}, ptx::Effect::Other);
    liftReturn();
  }

  void liftReturn() {
    if (source_.results.empty()) {
      ir_.CreateRetVoid();
    } else {
      ir_.CreateRet(load(source_.results[0].name, function_.getReturnType()));
    }
  }

  void liftSwitch(const ptx::Statement& instruction) {
    const ptx::Statement* table =
        instruction.operands.size() == 2 ? tables_.lookup(instruction.operands[1]) : nullptr;
    if (table == nullptr || table->operands.empty())
      throw Unsupported("we cannot read its table of branches");
    SwitchInst* choice = ir_.CreateSwitch(frame_.read(instruction.operands[0], 32),
                                          frame_.label(table->operands.back()));
    for (const auto [index, name] : enumerate(drop_end(table->operands)))
      choice->addCase(ir_.getInt32(index), frame_.label(name));
  }

  // call (result), name, (arguments)
  void liftCall(const ptx::Statement& instruction) {
    ArrayRef<std::string> operands = instruction.operands;
    SmallVector<StringRef, 4> results;
    if (!operands.empty() && operands[0].starts_with("("))
      results = ptx::elementsOf(operands.consume_front());
    if (operands.empty()) throw Unsupported("we cannot read its call");
    const StringRef target = operands.consume_front();
    SmallVector<StringRef, 4> names;
    if (!operands.empty() && operands[0].starts_with("(")) names = ptx::elementsOf(operands[0]);
    if (Function* callee = frame_.symbols().function(target))
      return emitCall(callee, results, names);
    liftVirtualCall(frame_.read(target, 64), results, names);
  }

  SmallVector<uint64_t> sizesOf(ArrayRef<StringRef> params) {
    return map_to_vector(params, [&](StringRef name) -> uint64_t {
      const auto* slot = dyn_cast_or_null<AllocaInst>(frame_.findMemory(name));
      if (slot == nullptr) throw Unsupported("it calls through a pointer, and passes registers");
      return function_.getDataLayout().getTypeStoreSize(slot->getAllocatedType());
    });
  }

  void liftVirtualCall(Value* address, ArrayRef<StringRef> results, ArrayRef<StringRef> names) {
    Symbols& symbols = frame_.symbols();
    BasicBlock* rest = newBlock();
    for (const VirtualFunction* target :
         symbols.virtualFunctions().fitting(sizesOf(results), sizesOf(names))) {
      // The object may point to any of its tables, so each must be a variable that we know.
      for (const auto& [table, slot] : target->slots) symbols.variable(table);
      const auto [table, slot] = target->slots.front();
      LoadInst* known =
          ir_.CreateLoad(address->getType(),
                         ir_.CreateConstGEP1_64(address->getType(), symbols.variable(table), slot));
      known->setMetadata(LLVMContext::MD_invariant_load, MDNode::get(ir_.getContext(), {}));
      BasicBlock* calling = newBlock();
      BasicBlock* next = newBlock();
      ir_.CreateCondBr(ir_.CreateICmpEQ(address, known), calling, next);
      goOnIn(calling);
      emitCall(symbols.function(target->function), results, names);
      ir_.CreateBr(rest);
      goOnIn(next);
    }
    emitEnd("trap");
    goOnIn(rest);
  }

  void emitCall(Function* callee, ArrayRef<StringRef> results, ArrayRef<StringRef> names) {
    if (names.size() != callee->arg_size() ||
        results.size() > (callee->getReturnType()->isVoidTy() ? 0 : 1) ||
        callee->getCallingConv() == CallingConv::PTX_Kernel) {
      throw Unsupported("a call does not match its function");
    }
    SmallVector<Value*> arguments;
    for (const auto& [name, param] : zip_equal(names, callee->args()))
      arguments.push_back(load(name, param.getType()));
    CallInst* call = ir_.CreateCall(callee, arguments);
    if (callee->isConvergent()) call->setConvergent();
    if (!results.empty()) store(results[0], call);
  }

  void keepLoopsRolled() {
    LLVMContext& context = function_.getContext();
    for (BasicBlock* header : rolled_) {
      // Labels of line tables may stand between the loop's own and its pragma.
      while (header->getSinglePredecessor() != nullptr &&
             header->getSinglePredecessor()->size() == 1 &&
             header->getSinglePredecessor() == header->getPrevNode()) {
        header = header->getPrevNode();
      }
      MDNode* loop = MDNode::getDistinct(
          context,
          {nullptr, MDNode::get(context, MDString::get(context, "llvm.loop.unroll.disable"))});
      loop->replaceOperandWith(0, loop);
      for (BasicBlock* from : predecessors(header)) {
        if (from != header->getPrevNode())
          from->getTerminator()->setMetadata(LLVMContext::MD_loop, loop);
      }
    }
  }

  // Also joins the blocks that only labels of line tables divided.
  void removeDeadBlocks() {
    EliminateUnreachableBlocks(function_);
    for (BasicBlock& block : make_early_inc_range(function_)) MergeBlockIntoPredecessor(&block);
  }

  Function& function_;
  const ptx::Function& source_;
  Locations& locations_;
  Frame frame_;
  IRBuilder<>& ir_;
  const std::vector<ptx::Statement> statements_;
  size_t next_ = 0;
  unsigned depth_ = 0;
  uint64_t usedBytes_ = ~uint64_t{0};
  StringMap<const ptx::Statement*> tables_;
  SmallVector<BasicBlock*> rolled_;
};

}  // namespace

void liftBody(Function& function, const ptx::Function& source, Symbols& symbols,
              Locations& locations) {
  BodyLifter(function, source, symbols, locations).lift();
}

}  // namespace cudamem::pass
