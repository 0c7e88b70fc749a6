#include "planned_kernel.h"

#include <llvm/AsmParser/Parser.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Support/SourceMgr.h>

#include <stdexcept>

using namespace llvm;

namespace cudamem::test {

using pass::ProofTarget;

std::unique_ptr<Module> parseModule(const std::string& text, LLVMContext& context) {
  SMDiagnostic diagnostic;
  std::unique_ptr<Module> module = parseAssemblyString(text, diagnostic, context);
  std::string message;
  raw_string_ostream stream(message);
  if (!module) diagnostic.print("test", stream);
  if (!module || verifyModule(*module, &stream)) throw std::runtime_error(message);
  return module;
}

PlannedKernel::PlannedKernel(Function& function) : layout_(function.getDataLayout()) {
  for (llvm::Argument& parameter : function.args()) {
    Type* type = parameter.hasByValAttr() ? parameter.getParamByValType() : parameter.getType();
    paramSizesBytes_.push_back(layout_.getTypeAllocSize(type));
    if (parameter.getType()->isPointerTy() && !parameter.hasByValAttr())
      roots_.push_back(&parameter);
  }
  for (Instruction& instruction : instructions(function)) {
    addQueries(instruction);
    auto* load = dyn_cast<LoadInst>(&instruction);
    if (load == nullptr || !load->getType()->isPointerTy()) continue;
    const auto* source =
        dyn_cast<llvm::Argument>(load->getPointerOperand()->stripInBoundsConstantOffsets());
    if (source != nullptr && pass::isConstantParameter(*source)) roots_.push_back(load);
  }
  plan_ = pass::planProofs(function, queries_, [&](Value* value) { return targetOf(value); });
  if (plan_.program.empty()) return;
  proof_ = proof::LaunchProof::parse(plan_.program, paramSizesBytes_);
  if (!proof_) throw std::runtime_error("the planned program is malformed");
}

void PlannedKernel::addQueries(Instruction& instruction) {
  const auto add = [&](Value* address, Value* size, MaybeAlign alignment) {
    queries_.push_back({.at = &instruction,
                        .address = address,
                        .offsetBytes = 0,
                        .sizeBytes = size,
                        .alignment = std::min<uint64_t>(alignment.valueOrOne().value(), 16)});
  };
  const auto sizeOf = [&](Type* type) {
    return ConstantInt::get(Type::getInt64Ty(type->getContext()), layout_.getTypeStoreSize(type));
  };
  if (isa<LoadInst, StoreInst>(instruction)) {
    add(getLoadStorePointerOperand(&instruction), sizeOf(getLoadStoreType(&instruction)),
        getLoadStoreAlignment(&instruction));
  } else if (auto* atomic = dyn_cast<AtomicRMWInst>(&instruction)) {
    add(atomic->getPointerOperand(), sizeOf(atomic->getType()), atomic->getAlign());
  } else if (auto* bulk = dyn_cast<MemIntrinsic>(&instruction)) {
    add(bulk->getRawDest(), bulk->getLength(), bulk->getDestAlign());
    if (auto* copy = dyn_cast<MemTransferInst>(bulk)) {
      add(copy->getRawSource(), copy->getLength(), copy->getSourceAlign());
    }
  }
}

std::optional<ProofTarget> PlannedKernel::targetOf(Value* value) const {
  const auto variable = [&](Type* type) {
    const uint64_t sizeBytes = layout_.getTypeAllocSize(type);
    return ProofTarget{
        .kind = sizeBytes != 0 ? ProofTarget::Kind::Variable : ProofTarget::Kind::DynamicShared,
        .sizeBytes = sizeBytes,
        .alignment = sizeBytes != 0 ? value->getPointerAlignment(layout_).value() : 16};
  };
  if (auto* global = dyn_cast<GlobalVariable>(value)) return variable(global->getValueType());
  if (auto* local = dyn_cast<AllocaInst>(value)) return variable(local->getAllocatedType());
  if (auto* parameter = dyn_cast<llvm::Argument>(value); parameter && parameter->hasByValAttr()) {
    return variable(parameter->getParamByValType());
  }
  const auto root = find(roots_, value);
  if (root == roots_.end()) return std::nullopt;
  return ProofTarget{.kind = ProofTarget::Kind::Parameter,
                     .rootIndex = static_cast<uint32_t>(root - roots_.begin())};
}

std::string PlannedKernel::verdicts() const {
  std::string letters;
  for (const pass::Proved verdict : plan_.verdicts) letters += "NLA"[static_cast<int>(verdict)];
  return letters;
}

proof::Outcome PlannedKernel::evaluate(const proof::LaunchShape& shape,
                                       const std::vector<Argument>& arguments) {
  if (arguments.size() != paramSizesBytes_.size()) throw std::runtime_error("wrong argument count");
  if (!proof_) return {.holds = true, .roots = {}};
  std::vector<const void*> params;
  params.reserve(arguments.size());
  for (const Argument& argument : arguments) params.push_back(argument.words.data());
  return proof_->evaluate(shape, params.data());
}

}  // namespace cudamem::test
