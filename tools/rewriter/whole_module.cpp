#include "rewriter/whole_module.h"

#include <llvm/ADT/StringSet.h>
#include <llvm/Bitcode/BitcodeWriter.h>
#include <llvm/Demangle/Demangle.h>
#include <llvm/IR/DiagnosticInfo.h>

#include "host/host_device_ir.h"
#include "image/image_writer.h"
#include "lift/lifter.h"
#include "pipeline/device_pass.h"
#include "rewriter/emit.h"

using namespace llvm;

namespace cudamem::rewriter {
namespace {

class GapCollector final : public DiagnosticHandler {
 public:
  explicit GapCollector(std::vector<std::string>& gaps) : gaps_(gaps) {}

  [[nodiscard]] bool isMissedOptRemarkEnabled(StringRef pass) const override {
    return pass == "cudamem";
  }

  bool handleDiagnostics(const DiagnosticInfo& info) override {
    const auto* remark = dyn_cast<OptimizationRemarkMissed>(&info);
    if (remark == nullptr || !remark->isEnabled()) return info.getSeverity() != DS_Error;
    std::string line = remark->getLocationStr() + ": " + remark->getMsg();
    if (seen_.insert(line).second) gaps_.push_back(std::move(line));
    return true;
  }

 private:
  std::vector<std::string>& gaps_;
  StringSet<> seen_;
};

// The source's text, in which each kernel that was lifted is its own Plain variant. That is the
// program's code to the letter, so the module's copy goes.
std::string withKernelsAsPlain(const ptx::Module& source, Module& module) {
  const StringRef infix = abi::infoOf(abi::Variant::Plain).infix;
  StringMap<std::string> plainNames;
  for (Function& function : make_early_inc_range(module)) {
    if (!pass::isKernel(function)) continue;
    plainNames[function.getName().split(infix).first] = function.getName().contains(infix)
                                                            ? function.getName().str()
                                                            : (function.getName() + infix).str();
    if (function.getName().contains(infix)) function.eraseFromParent();
  }
  std::string text;
  const char* from = source.text.begin();
  for (const ptx::Function& kernel : source.functions) {
    const auto plain = plainNames.find(kernel.name);
    if (kernel.body.empty() || plain == plainNames.end()) continue;
    text.append(from, kernel.name.begin()).append(plain->second);
    from = kernel.name.end();
  }
  return text.append(from, source.text.end()) + "\n";
}

}  // namespace

Rewritten rewriteModule(const ptx::Module& source, StringRef name, Output output) {
  if (is_contained(map_range(source.variables, std::mem_fn(&ptx::Variable::name)),
                   abi::kStateSymbol))
    throw std::runtime_error("it is checked already");
  Rewritten result;
  LLVMContext context;
  context.setDiagnosticHandler(std::make_unique<GapCollector>(result.gaps));
  const pass::Lifted lifted = pass::lift(source, name, "", context);
  Module& module = *lifted.module;
  for (const auto& [kernel, reason] : lifted.unlifted)
    result.gaps.push_back(demangle(kernel) + " is not checked: " + reason);
  result.checkedKernels = count_if(module, pass::isKernel);
  result.kernels = result.checkedKernels + lifted.unlifted.size();
  setTarget(module, source);

  if (output == Output::UncheckedPtx) {
    pass::SiteTable sites(1);
    pass::writeModuleInfo(module, 0, pass::dataOf(module), sites);
  } else {
    pass::DevicePass pass(module, {.isWholeProgram = true});
    pass.markSources();
    pass.prove();
    pass.check();
    if (output == Output::Bitcode) {
      raw_string_ostream out(result.bytes);
      pass::writeDeviceIr(module, {}, out);
      return result;
    }
    pass.fit();
  }

  StringSet<> declared;
  for (const ptx::Variable& variable : source.variables) declared.insert(variable.name);
  for (const ptx::Function& function : source.functions) declared.insert(function.name);
  result.bytes = headerFor(source) + withKernelsAsPlain(source, module);
  reachVariablesThroughTable(module);
  result.bytes +=
      emitPtx(module, source, [&](StringRef symbol) { return declared.contains(symbol); });
  return result;
}

}  // namespace cudamem::rewriter
