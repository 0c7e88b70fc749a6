#include "variants/sealed_arithmetic.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/IntrinsicsNVPTX.h>

#include "bounds/fused_multiplies.h"
#include "ptx/syntax.h"

using namespace llvm;

namespace cudamem::pass {
namespace {

constexpr unsigned kMaxConstantDepth = 12;
constexpr Intrinsic::ID kZeroSource = Intrinsic::nvvm_read_ptx_sreg_dynamic_smem_size;

const InlineAsm* assemblyOf(const Value& value) {
  const auto* call = dyn_cast<CallInst>(&value);
  return call != nullptr ? dyn_cast<InlineAsm>(call->getCalledOperand()) : nullptr;
}

std::vector<ptx::Statement> ptxOf(const Value& value) {
  const InlineAsm* assembly = assemblyOf(value);
  if (assembly == nullptr) return {};
  std::vector<ptx::Statement> statements = ptx::parseStatements(assembly->getAsmString());
  std::erase_if(statements, [](const ptx::Statement& statement) {
    return statement.kind != ptx::Statement::Kind::Instruction;
  });
  return statements;
}

// Floating point, and without a rounding mode.
bool mayContract(const ptx::Statement& statement) {
  const StringRef type = statement.opcode.empty() ? "" : StringRef(statement.opcode.back());
  return (type.starts_with("f") || type.starts_with("bf")) &&
         none_of(std::array{"rn", "rz", "rm", "rp"},
                 [&](StringRef mode) { return statement.has(mode); });
}

bool isProduct(const Instruction& instruction) {
  return instruction.getOpcode() == Instruction::FMul ||
         any_of(ptxOf(instruction), [](const ptx::Statement& statement) {
           return statement.is("mul") && mayContract(statement) && !statement.operands.empty() &&
                  statement.operands[0].starts_with('$');
         });
}

bool isSum(const Instruction& instruction) {
  if (is_contained({Instruction::FAdd, Instruction::FSub}, instruction.getOpcode())) return true;
  const std::vector<ptx::Statement> statements = ptxOf(instruction);
  return none_of(statements, [](const ptx::Statement& each) { return each.is("mul"); }) &&
         any_of(statements, [](const ptx::Statement& each) {
           return (each.is("add") || each.is("sub")) && mayContract(each);
         });
}

// Whether a product can be fused through it.
bool passesOn(const Instruction& instruction) {
  const std::vector<ptx::Statement> statements = ptxOf(instruction);
  return isa<BitCastInst>(instruction) || instruction.getOpcode() == Instruction::FNeg ||
         (statements.size() == 1 && (statements[0].is("neg") || statements[0].is("mov")));
}

struct ProductUses {
  const Instruction* lastSum = nullptr;  // Of those in its block.
  bool hasOthers = false;

  void add(const Instruction& value) {
    for (const User* user : value.users()) {
      const auto& instruction = *cast<Instruction>(user);
      const bool isNear = instruction.getParent() == value.getParent();
      if (isNear && passesOn(instruction)) {
        add(instruction);
      } else if (!isNear || !isSum(instruction)) {
        hasOthers = true;
      } else if (lastSum == nullptr || lastSum->comesBefore(&instruction)) {
        lastSum = &instruction;
      }
    }
  }
};

enum class Verdict : uint8_t { Leave, Round, Unknown };

// The back end fuses a product into any sum in its block, and ptxas if it has no other user.
Verdict judge(const Instruction& product) {
  ProductUses uses;
  uses.add(product);
  if (uses.lastSum != nullptr && !uses.hasOthers) {
    const bool isTogether = std::none_of(
        product.getIterator(), uses.lastSum->getIterator(), [](const Instruction& each) {
          const auto* call = dyn_cast<CallInst>(&each);
          return call != nullptr && call->getCalledFunction() != nullptr &&
                 !call->getCalledFunction()->isDeclaration();
        });
    return isTogether ? Verdict::Leave : Verdict::Unknown;
  }
  if (assemblyOf(product) != nullptr)
    return ptxOf(product).size() == 1 ? Verdict::Round : Verdict::Unknown;
  const bool hasIntrinsic = product.getType()->isFloatTy() || product.getType()->isDoubleTy();
  return uses.lastSum == nullptr && hasIntrinsic ? Verdict::Round : Verdict::Unknown;
}

void roundProduct(Instruction& product) {
  if (const InlineAsm* old = assemblyOf(product)) {
    std::string text = old->getAsmString().str();
    text.insert(text.rfind("mul.") + strlen("mul."), "rn.");
    cast<CallInst>(product).setCalledOperand(InlineAsm::get(
        old->getFunctionType(), text, old->getConstraintString(), old->hasSideEffects()));
    return;
  }
  const bool flushes = product.getFunction()->getDenormalMode(APFloat::IEEEsingle()).Output ==
                       DenormalMode::PreserveSign;
  const Intrinsic::ID rounded = product.getType()->isDoubleTy() ? Intrinsic::nvvm_mul_rn_d
                                : flushes                       ? Intrinsic::nvvm_mul_rn_ftz_f
                                                                : Intrinsic::nvvm_mul_rn_f;
  product.replaceAllUsesWith(IRBuilder<>(&product).CreateIntrinsic(
      rounded, {}, {product.getOperand(0), product.getOperand(1)}));
  product.eraseFromParent();
}

// Division and roots are, under options that only the back end sees.
bool mayBeApproximate(const Value* value) {
  const auto saysSo = [](StringRef text) {
    return text.contains(".approx") || text.contains(".full");
  };
  if (const InlineAsm* assembly = assemblyOf(*value)) return saysSo(assembly->getAsmString());
  if (const auto* call = dyn_cast<IntrinsicInst>(value)) {
    return saysSo(call->getCalledFunction()->getName()) ||
           is_contained<Intrinsic::ID>({Intrinsic::sqrt, Intrinsic::nvvm_sqrt_f, Intrinsic::sin,
                                        Intrinsic::cos, Intrinsic::exp2, Intrinsic::log2},
                                       call->getIntrinsicID());
  }
  const auto* operation = dyn_cast<BinaryOperator>(value);
  return operation != nullptr && operation->getOpcode() == Instruction::FDiv;
}

// In the callee of `site`, if there is one: that sees its arguments, and through the hidden zero.
bool isComputedFromConstants(const Value* value, const CallInst* site = nullptr,
                             unsigned depth = 0) {
  if (const auto* parameter = dyn_cast<Argument>(value))
    return site != nullptr && isComputedFromConstants(site->getArgOperand(parameter->getArgNo()));
  const auto* instruction = dyn_cast<Instruction>(value);
  if (instruction == nullptr) return isa<Constant, InlineAsm>(value);
  if (const auto* call = dyn_cast<CallInst>(instruction); call != nullptr && call->arg_empty())
    return site != nullptr && call->getIntrinsicID() == kZeroSource;
  return depth < kMaxConstantDepth && !instruction->mayReadFromMemory() &&
         !isa<PHINode>(instruction) &&
         all_of(
             instruction->operand_values(),
             [&](const Value* operand) {
               return isComputedFromConstants(operand, site, depth + 1);
             });
}

// What was known before stays known, and a root stays next to its reciprocal, which it may join.
void hideOperands(Instruction& approximation, Value*& zero) {
  IRBuilder<> builder(&approximation);
  for (Use& operand : approximation.operands()) {
    const uint64_t bits = operand->getType()->getPrimitiveSizeInBits();
    if (bits < 16 || mayBeApproximate(operand) || isComputedFromConstants(operand)) continue;
    if (zero == nullptr) zero = emitHiddenZero(*approximation.getFunction());
    Type* word = builder.getIntNTy(bits);
    Value* hidden = builder.CreateXor(builder.CreateBitCast(operand, word),
                                      builder.CreateZExtOrTrunc(zero, word));
    operand.set(builder.CreateBitCast(hidden, operand->getType()));
  }
}

}  // namespace

bool sealArithmetic(Function& function) {
  for (BasicBlock& block : function) fuseMultiplies(block);
  SmallVector<Instruction*> products;
  for (Instruction& instruction : instructions(function)) {
    if (isa<FPMathOperator>(instruction) &&
        (instruction.hasAllowReassoc() || instruction.hasAllowReciprocal())) {
      return false;
    }
    const Verdict verdict = isProduct(instruction) ? judge(instruction) : Verdict::Leave;
    if (verdict == Verdict::Unknown) return false;
    if (verdict == Verdict::Round) products.push_back(&instruction);
  }
  for (Instruction* product : products) roundProduct(*product);
  Value* zero = nullptr;
  for (Instruction& instruction : instructions(function)) {
    if (mayBeApproximate(&instruction)) hideOperands(instruction, zero);
  }
  return true;
}

bool approximatesConstant(const CallInst& call, const Function& sealed) {
  return any_of(instructions(sealed), [&](const Instruction& instruction) {
    return mayBeApproximate(&instruction) &&
           any_of(instruction.operand_values(), [&](const Value* operand) {
             return isComputedFromConstants(operand, &call) && !isComputedFromConstants(operand);
           });
  });
}

Value* emitHiddenZero(Function& function) {
  IRBuilder<> builder(&*function.getEntryBlock().getFirstNonPHIOrDbgOrAlloca());
  return builder.CreateLShr(builder.CreateIntrinsic(kZeroSource, {}), 31);
}

}  // namespace cudamem::pass
