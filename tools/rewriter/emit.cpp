#include "rewriter/emit.h"

#include <llvm/Analysis/ConstantFolding.h>
#include <llvm/IR/DebugInfo.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/ReplaceConstant.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/Transforms/Scalar/InferAddressSpaces.h>

#include "abi/image.h"
#include "bounds/giant_functions.h"
#include "ir/address_spaces.h"
#include "ir/functions.h"
#include "rewriter/wide_products.h"

using namespace llvm;

namespace cudamem::rewriter {
namespace {

// The device library needs this architecture, and the added parameter this version's room.
constexpr unsigned kOldestArchitecture = 75;
constexpr unsigned kOldestVersion = 81;
constexpr char kFeatures[] = "+ptx81";

// All that is particular to a newer one is carried as text.
std::string processorFor(const ptx::Program& source) {
  const unsigned number = ptx::architectureOf(source.target());
  return number >= 90 ? "sm_90" : number >= 80 ? "sm_80" : "sm_75";
}

// A struct parameter that is passed on gets a generic address, and the back end would read through
// that everywhere.
void readParametersInPlace(Function& kernel) {
  for (Instruction& instruction : instructions(kernel)) {
    auto* load = dyn_cast<LoadInst>(&instruction);
    if (load == nullptr) continue;
    APInt offset(64, 0);
    auto* parameter =
        dyn_cast<Argument>(load->getPointerOperand()->stripAndAccumulateConstantOffsets(
            kernel.getDataLayout(), offset, true));
    if (parameter == nullptr || !pass::isConstantParameter(*parameter)) continue;
    IRBuilder<> builder(load);
    load->setOperand(
        0, builder.CreatePtrAdd(
               builder.CreateAddrSpaceCast(parameter, builder.getPtrTy(pass::kParameterSpace)),
               builder.getInt(offset)));
  }
}

// The back end does this only when it optimises. Without it the checks' own accesses, to the table
// and to a thread's notes, are generic.
void inferAddressSpaces(Module& module, TargetMachine& machine) {
  FunctionAnalysisManager analyses;
  PassBuilder(&machine).registerFunctionAnalyses(analyses);
  for (Function& function : module) {
    // ptxas takes four times as long once it can see where the pieces' results lie.
    if (function.isDeclaration() || pass::isInPieces(function)) continue;
    // The pass crashes on a constant that goes from a pointer to an integer and back.
    for (Instruction& instruction : instructions(function)) {
      for (Use& operand : instruction.operands()) {
        if (auto* constant = dyn_cast<ConstantExpr>(operand))
          operand.set(ConstantFoldConstant(constant, module.getDataLayout()));
      }
    }
    InferAddressSpacesPass(pass::kGenericSpace).run(function, analyses);
  }
}

std::string compile(Module& module, const ptx::Program& source) {
  LLVMInitializeNVPTXTargetInfo();
  LLVMInitializeNVPTXTarget();
  LLVMInitializeNVPTXTargetMC();
  LLVMInitializeNVPTXAsmPrinter();
  std::string problem;
  const std::unique_ptr<TargetMachine> machine(
      TargetRegistry::lookupTarget(module.getTargetTriple(), problem)
          ->createTargetMachine(module.getTargetTriple(), processorFor(source), kFeatures, {},
                                std::nullopt, std::nullopt, CodeGenOptLevel::Less));
  inferAddressSpaces(module, *machine);
  // The code is optimised already, and ptxas will do it again. But registers must be coalesced: it
  // serialises wgmma around a copy of an accumulator.
  for (Function& function : module) {
    if (function.isDeclaration()) continue;
    restoreWideProducts(function);
    if (pass::isKernel(function)) readParametersInPlace(function);
    for (const Attribute::AttrKind kind :
         {Attribute::AlwaysInline, Attribute::MinSize, Attribute::OptimizeForSize})
      function.removeFnAttr(kind);
    function.addFnAttr(Attribute::OptimizeNone);
    function.addFnAttr(Attribute::NoInline);
  }
  SmallString<0> text;
  raw_svector_ostream out(text);
  legacy::PassManager passes;
  machine->addPassesToEmitFile(passes, out, nullptr, CodeGenFileType::AssemblyFile);
  passes.run(module);
  return std::string(text);
}

}  // namespace

std::vector<GlobalVariable*> reachVariablesThroughTable(Module& module) {
  const auto table = find_if(module.globals(), [](const GlobalVariable& global) {
    return global.getName().starts_with(abi::kGlobalsPrefix);
  });
  std::vector<GlobalVariable*> variables;
  if (table == module.global_end()) return variables;
  for (Value* row : table->getInitializer()->operand_values()) {
    variables.push_back(cast<GlobalVariable>(cast<User>(row)->getOperand(0)->stripPointerCasts()));
  }
  convertUsersOfConstantsToInstructions(SmallVector<Constant*>(variables.begin(), variables.end()));
  for (const auto [row, variable] : enumerate(variables)) {
    DenseMap<Function*, Value*> addresses;
    for (Use& use : make_early_inc_range(variable->uses())) {
      auto* user = dyn_cast<Instruction>(use.getUser());
      if (user == nullptr) continue;
      Value*& address = addresses[user->getFunction()];
      if (address == nullptr) {
        IRBuilder<> builder(&*user->getFunction()->getEntryBlock().getFirstNonPHIOrDbgOrAlloca());
        LoadInst* load = builder.CreateLoad(
            builder.getPtrTy(), builder.CreateConstGEP2_64(table->getValueType(), &*table, 0, row));
        load->setMetadata(LLVMContext::MD_invariant_load, MDNode::get(module.getContext(), {}));
        address = builder.CreateAddrSpaceCast(load, variable->getType());
      }
      use.set(address);
    }
    variable->setInitializer(nullptr);
  }
  return variables;
}

void setTarget(Module& module, const ptx::Program& source) {
  for (Function& function : module) {
    if (function.isDeclaration()) continue;
    function.addFnAttr("target-cpu", processorFor(source));
    function.addFnAttr("target-features", kFeatures);
  }
}

std::string headerFor(const ptx::Program& source) {
  const unsigned version = std::max(source.version(), kOldestVersion);
  const std::string target = ptx::architectureOf(source.target()) < kOldestArchitecture
                                 ? processorFor(source)
                                 : source.target();
  return (".version " + Twine(version / 10) + "." + Twine(version % 10) + "\n.target " + target +
          "\n.address_size 64\n")
      .str();
}

std::string emitPtx(Module& module, const ptx::Program& source,
                    function_ref<bool(StringRef)> isDeclared) {
  StripDebugInfo(module);
  for (GlobalVariable& variable : module.globals()) {
    if (variable.getAddressSpace() == pass::kSharedSpace)
      variable.setName(variable.getName() + "__cudamem");
  }
  const std::string text = compile(module, source);
  const ptx::Module emitted = ptx::readModule(text);
  std::vector<StringRef> repeated;
  for (const ptx::Variable& variable : emitted.variables) {
    if (variable.isExtern && isDeclared(variable.name)) repeated.push_back(variable.text);
  }
  for (const ptx::Function& function : emitted.functions) {
    if (function.text.starts_with(".extern") && isDeclared(function.name))
      repeated.push_back(function.text);
  }
  std::ranges::sort(repeated, {}, &StringRef::data);
  std::string result;
  const char* from = emitted.text.begin();
  for (const StringRef declaration : repeated) {
    result.append(from, declaration.begin());
    from = declaration.end();
  }
  return result.append(from, emitted.text.end());
}

}  // namespace cudamem::rewriter
