#include "rewriter/one_kernel.h"

#include <llvm/ADT/StringSet.h>
#include <llvm/IR/Constants.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Transforms/IPO/GlobalDCE.h>

#include "abi/rewriter.h"
#include "lift/lifter.h"
#include "pipeline/device_pass.h"
#include "ptx/operands.h"
#include "rewriter/emit.h"

using namespace llvm;

namespace cudamem::rewriter {
namespace {

class CheckedKernel {
 public:
  CheckedKernel(const Question& question, unsigned plainRegisters)
      : lifted_(pass::lift(question.source, question.kernel, context_)) {
    if (!whyNot().empty()) return;
    setTarget(module(), question.source);
    pass::DevicePass(module(), {.isWholeProgram = true, .plainRegisters = plainRegisters})
        .runAllStages();
  }

  [[nodiscard]] Module& module() const { return *lifted_.module; }
  [[nodiscard]] const ptx::Variable& sourceOf(const GlobalVariable& variable) const {
    return *lifted_.variables.at(variable.getName().str());
  }
  [[nodiscard]] std::string whyNot() const {
    if (!lifted_.unlifted.empty()) return lifted_.unlifted.begin()->second;
    return module().empty() ? "its module's PTX lacks it" : "";
  }

 private:
  LLVMContext context_;
  pass::Lifted lifted_;
};

GlobalVariable* findByPrefix(Module& module, StringRef prefix) {
  return &*find_if(module.globals(), [&](const GlobalVariable& global) {
    return global.getName().starts_with(prefix);
  });
}

std::string bytesOf(const GlobalVariable& symbol) {
  return cast<ConstantDataArray>(symbol.getInitializer())->getRawDataValues().str();
}

// The driver may not know such a variable by name, and a copy serves as well.
bool neverChanges(const ptx::Variable& variable) {
  const auto isCompilers = [&](StringRef prefix) {
    return StringRef(variable.name).starts_with(prefix);
  };
  const bool pointsToOthers =
      variable.initializer.contains('(') || variable.initializer.contains('_');
  return !variable.initializer.empty() && !pointsToOthers &&
         (variable.space == "const" ||
          any_of(std::array{"$str", "__cudart_", "__const", "__T", "__unnamed", "assert", "printf"},
                 isCompilers));
}

// Gives the variant the kernel's name, and removes all that it does not need.
bool keepOnly(Module& module, StringRef kernel, abi::Variant variant) {
  const char* infix = abi::infoOf(variant).infix;
  Function* kept = nullptr;
  for (Function& function : make_early_inc_range(module)) {
    if (!pass::isKernel(function)) continue;
    if (infix != nullptr ? function.getName().contains(infix) : function.getName() == kernel) {
      kept = &function;
    } else {
      function.eraseFromParent();
    }
  }
  if (kept == nullptr) return false;
  kept->setName(kernel);
  kept->setLinkage(GlobalValue::ExternalLinkage);
  module.getNamedGlobal((kernel + abi::kKernelInfoSuffix).str())->eraseFromParent();
  findByPrefix(module, abi::kModuleInfoPrefix)->eraseFromParent();
  ModuleAnalysisManager analyses;
  PassBuilder().registerModuleAnalyses(analyses);
  GlobalDCEPass().run(module, analyses);
  return true;
}

}  // namespace

Answer listSymbols(const ptx::Module& file) {
  using Role = abi::SymbolRole;
  Answer answer{""};
  const auto add = [&](Role role, StringRef name) {
    answer.push_back(static_cast<char>(role) + name.str());
  };
  const auto roleOf = [](ptx::Linkage linkage, bool isDefinition) {
    if (!isDefinition) return Role::Undefined;
    return linkage == ptx::Linkage::Weak ? Role::Weak : Role::Strong;
  };
  for (const ptx::Variable& variable : file.variables) {
    const bool isPrivate = variable.linkage == ptx::Linkage::Private;
    add(isPrivate ? Role::PrivateVariable : roleOf(variable.linkage, !variable.isExtern),
        variable.name);
  }
  for (const ptx::Function& function : file.functions) {
    const bool isLinked =
        function.linkage != ptx::Linkage::Private && !ptx::isOfDeviceRuntime(function.name);
    if (function.isKernel || isLinked)
      add(roleOf(function.linkage, !function.body.empty()), function.name);
  }
  return answer;
}

Answer describeKernel(const Question& question) {
  const CheckedKernel checked(question, 0);
  if (!checked.whyNot().empty()) return {checked.whyNot()};
  Module& module = checked.module();
  Answer answer{"",
                bytesOf(*module.getNamedGlobal((question.kernel + abi::kKernelInfoSuffix).str())),
                bytesOf(*findByPrefix(module, abi::kModuleInfoPrefix))};
  for (const GlobalVariable* variable : reachVariablesThroughTable(module))
    answer.push_back(variable->getName().str());
  return answer;
}

Answer emitVariant(const Question& question, abi::Variant variant, unsigned plainRegisters) {
  const CheckedKernel checked(question, plainRegisters);
  if (!checked.whyNot().empty()) return {checked.whyNot()};
  Module& module = checked.module();
  if (!keepOnly(module, question.kernel, variant)) return {"it has no such variant"};
  std::string text = headerFor(question.source);
  StringSet<> copied;
  for (GlobalVariable* variable : reachVariablesThroughTable(module)) {
    const ptx::Variable& source = checked.sourceOf(*variable);
    if (!neverChanges(source)) {
      variable->replaceAllUsesWith(Constant::getNullValue(variable->getType()));
      variable->eraseFromParent();
    } else if (copied.insert(variable->getName()).second) {
      text += ptx::replaceNames(source.text,
                                [&](StringRef name) {
                                  return (name == source.name ? variable->getName() : name).str();
                                }) +
              "\n";
    }
  }
  return {"", text + emitPtx(module, question.source,
                             [&](StringRef name) { return copied.contains(name); })};
}

}  // namespace cudamem::rewriter
