#include "rewriter/whole_module.h"

#include <llvm/ADT/StringSet.h>
#include <llvm/Bitcode/BitcodeWriter.h>
#include <llvm/Demangle/Demangle.h>
#include <llvm/IR/DiagnosticInfo.h>

#include "host/host_device_ir.h"
#include "image/image_writer.h"
#include "ir/narrowing.h"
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

// Plain is the program's code to the letter, so the module's copy goes. Returns the names that the
// source's kernels take in its place.
StringMap<std::string> dropPlainVariants(Module& module) {
  const StringRef infix = abi::infoOf(abi::Variant::Plain).infix;
  StringMap<std::string> plainNames;
  for (Function& function : make_early_inc_range(module)) {
    if (!pass::isKernel(function)) continue;
    plainNames[function.getName().split(infix).first] = function.getName().contains(infix)
                                                            ? function.getName().str()
                                                            : (function.getName() + infix).str();
    if (function.getName().contains(infix)) function.eraseFromParent();
  }
  return plainNames;
}

// The source's text. Device code may launch a kernel by its old name, so a declaration of the one
// that has that name in `emitted` goes before each that is renamed.
std::string withKernelsRenamed(const ptx::Module& source, const StringMap<std::string>& names,
                               const ptx::Module& emitted) {
  StringMap<StringRef> heads;
  for (const ptx::Function& function : emitted.functions)
    heads[function.name] = function.text.take_front(function.text.find(')') + 1);
  std::string text;
  const char* from = source.text.begin();
  for (const ptx::Function& kernel : source.functions) {
    const auto name = names.find(kernel.name);
    if (name == names.end()) continue;
    text.append(from, kernel.text.begin()).append(heads.lookup(kernel.name)).append(";\n");
    text.append(kernel.text.begin(), kernel.name.begin()).append(name->second);
    from = kernel.name.end();
  }
  return text.append(from, source.text.end()) + "\n";
}

}  // namespace

Rewritten rewriteModule(const ptx::Program& program, Output output) {
  const ptx::Module& source = program.files().front();
  if (is_contained(map_range(source.variables, std::mem_fn(&ptx::Variable::name)),
                   abi::kStateSymbol))
    throw std::runtime_error("it is checked already");
  Rewritten result;
  LLVMContext context;
  context.setDiagnosticHandler(std::make_unique<GapCollector>(result.gaps));
  const pass::Lifted lifted = pass::lift(program, "", context);
  Module& module = *lifted.module;
  for (const auto& [kernel, reason] : lifted.unlifted)
    result.gaps.push_back(demangle(kernel) + " is not checked: " + reason);
  result.checkedKernels = count_if(module, pass::isKernel);
  result.kernels = result.checkedKernels + lifted.unlifted.size();
  setTarget(module, program);

  if (output == Output::UncheckedPtx) {
    pass::removeNarrowings(module);
    pass::SiteTable sites(1);
    pass::writeModuleInfo(module, 0, pass::dataOf(module), sites);
  } else {
    // A kernel that was left as it is may need other files, so the result must bear linking.
    pass::DevicePass pass(module, {.isWholeProgram = lifted.unlifted.empty()});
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
  const StringMap<std::string> plainNames = dropPlainVariants(module);
  reachVariablesThroughTable(module);
  const std::string header = headerFor(program);
  const std::string emitted =
      emitPtx(module, program, [&](StringRef symbol) { return declared.contains(symbol); });
  result.bytes =
      header + withKernelsRenamed(source, plainNames, ptx::readModule(header + emitted)) + emitted;
  return result;
}

}  // namespace cudamem::rewriter
