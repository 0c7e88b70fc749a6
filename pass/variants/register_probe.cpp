#include "variants/register_probe.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/IR/DebugInfo.h>
#include <llvm/IR/DiagnosticHandler.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Object/ELFObjectFile.h>
#include <llvm/Support/DataExtractor.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/FileUtilities.h>
#include <llvm/Support/MemoryBuffer.h>
#include <llvm/Support/Program.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/Transforms/Utils/Cloning.h>

using namespace llvm;

namespace cudamem::pass {
namespace {

// A file that goes when this does.
class Scratch {
 public:
  explicit Scratch(StringRef extension) {
    if (!sys::fs::createTemporaryFile("cudamem", extension, path_)) remover_.setFile(path_);
  }
  [[nodiscard]] StringRef path() const { return path_; }

 private:
  SmallString<128> path_;
  FileRemover remover_;
};

std::unique_ptr<Module> copyOf(const Module& module, ArrayRef<Function*> roots) {
  SmallPtrSet<const Value*, 32> needed;
  SmallVector<const Value*> pending(roots);
  while (!pending.empty()) {
    const auto* constant = dyn_cast<Constant>(pending.pop_back_val());
    if (constant == nullptr || !needed.insert(constant).second) continue;
    append_range(pending, constant->operand_values());
    if (const auto* function = dyn_cast<Function>(constant)) {
      for (const Instruction& user : instructions(*function)) {
        append_range(pending, user.operand_values());
      }
    }
  }
  ValueToValueMapTy map;
  std::unique_ptr<Module> copy =
      CloneModule(module, map, [&](const GlobalValue* value) { return needed.contains(value); });
  StripDebugInfo(*copy);
  for (const Function* root : roots)
    cast<Function>(map[root])->setLinkage(GlobalValue::ExternalLinkage);
  for (GlobalValue& value : make_early_inc_range(copy->global_values())) {
    if (value.isDeclaration() && value.use_empty()) value.eraseFromParent();
  }
  return copy;
}

bool writePtx(Module& module, const Function& kernel, StringRef path) {
  std::string problem;
  const Target* target = TargetRegistry::lookupTarget(module.getTargetTriple(), problem);
  if (target == nullptr) return false;
  TargetOptions options;
  options.AllowFPOpFusion = FPOpFusion::Fast;
  const std::unique_ptr<TargetMachine> machine(target->createTargetMachine(
      module.getTargetTriple(), kernel.getFnAttribute("target-cpu").getValueAsString(),
      kernel.getFnAttribute("target-features").getValueAsString(), options, std::nullopt,
      std::nullopt, CodeGenOptLevel::Aggressive));
  std::error_code error;
  raw_fd_ostream out(path, error);
  legacy::PassManager passes;
  if (error || machine->addPassesToEmitFile(passes, out, nullptr, CodeGenFileType::AssemblyFile)) {
    return false;
  }
  // The real compilation says whatever there is to say.
  struct Silence : DiagnosticHandler {
    bool handleDiagnostics(const DiagnosticInfo& /*info*/) override { return true; }
  };
  LLVMContext& context = module.getContext();
  std::unique_ptr<DiagnosticHandler> handler = context.getDiagnosticHandler();
  context.setDiagnosticHandler(std::make_unique<Silence>());
  passes.run(module);
  context.setDiagnosticHandler(std::move(handler));
  return true;
}

void addFrames(StringRef log, StringMap<Usage>& usage) {
  StringRef function;
  for (const StringRef line : split(log, '\n')) {
    if (line.contains("Function properties for ")) function = line.rsplit(' ').second;
    unsigned number = 0;
    if (line.contains("bytes stack frame") && !line.ltrim().consumeInteger(10, number)) {
      usage[function].frameBytes = std::max(usage[function].frameBytes, number);
    }
  }
}

// The log has only the kernels' counts. The section .nv.info is a list of attributes: a format, a
// kind and 16 bits, which in one format are the size of what follows.
void addRegisters(MemoryBufferRef cubin, StringMap<Usage>& usage) {
  constexpr uint8_t kSizedFormat = 4;
  constexpr uint8_t kRegisterCountKind = 0x2f;  // A symbol's number, and its count.
  const auto file = cantFail(object::ELF64LEObjectFile::create(cubin));
  const SmallVector<object::ELFSymbolRef> symbols(file.symbols());  // From number 1 on.
  for (const object::SectionRef& section : file.sections()) {
    if (cantFail(section.getName()) != ".nv.info") continue;
    const DataExtractor data(cantFail(section.getContents()), /*IsLittleEndian=*/true, 8);
    for (uint64_t at = 0; data.isValidOffsetForDataOfSize(at, sizeof(uint32_t));) {
      const uint8_t format = data.getU8(&at);
      const uint8_t kind = data.getU8(&at);
      const uint16_t sizeBytes = data.getU16(&at);
      if (format != kSizedFormat) continue;
      uint64_t value = std::exchange(at, at + sizeBytes);
      const uint32_t symbol = data.getU32(&value) - 1;
      if (kind == kRegisterCountKind && symbol < symbols.size())
        usage[cantFail(symbols[symbol].getName())].registers = data.getU32(&value);
    }
  }
}

}  // namespace

StringMap<Usage> probeUsage(const Module& module, ArrayRef<Function*> roots,
                            const DeviceOptions& options) {
  const StringRef ptxas = options.ptxas;
  if (ptxas.empty() || roots.empty()) return {};
  const Scratch ptx("ptx");
  const Scratch cubin("cubin");
  const Scratch log("log");
  if (!writePtx(*copyOf(module, roots), *roots[0], ptx.path())) return {};
  // cudamem-nvcc names the GPU here if the PTX is for an older one.
  const char* gpu = roots[0]->hasFnAttribute("tune-cpu") ? "tune-cpu" : "target-cpu";
  const StringRef architecture = roots[0]->getFnAttribute(gpu).getValueAsString();
  SmallVector<StringRef> command{ptxas, "-v",         "--gpu-name", architecture,
                                 "-o",  cubin.path(), ptx.path()};
  if (!options.isWholeProgram) command.push_back("-c");
  if (sys::ExecuteAndWait(ptxas, command, std::nullopt, {std::nullopt, log.path(), log.path()}) !=
      0) {
    return {};
  }
  const auto text = MemoryBuffer::getFile(log.path());
  const auto code = MemoryBuffer::getFile(cubin.path());
  if (!text || !code) return {};
  StringMap<Usage> usage;
  addFrames((*text)->getBuffer(), usage);
  addRegisters(**code, usage);
  return usage;
}

}  // namespace cudamem::pass
