#include "cpu/jit/image.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/Demangle/Demangle.h>
#include <llvm/IR/DebugInfo.h>
#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/DiagnosticPrinter.h>
#include <llvm/Linker/Linker.h>
#include <llvm/Support/Compression.h>
#include <llvm/Support/Endian.h>

#include <map>
#include <mutex>

#include "cpu/jit/host_compiler.h"
#include "cpu/jit/kernel_entry.h"
#include "cpu/jit/retarget.h"
#include "cpu/jit/unit.h"
#include "cpu/jit/variables.h"
#include "cpu/machine/machine.h"

using namespace llvm;

namespace cudamem::cpu {
namespace {

// Inlining comes before lowering, so that a place in a header knows the user's line.
constexpr StringLiteral kInlinePipeline =
    "function(sroa),cgscc(inline,function(sroa,early-cse,simplifycfg)),globaldce";
constexpr StringLiteral kThreadPipeline =
    "cgscc(inline,function(sroa,early-cse<memssa>,instcombine<no-verify-fixpoint>,simplifycfg)),"
    "globaldce";
constexpr StringLiteral kRowPipeline = "default<O2>";

constinit std::mutex compilerMutex;

// One for all images, and never destroyed.
HostCompiler& compiler() {
  static auto* const kCompiler = new HostCompiler;
  return *kCompiler;
}

template <class Body>
auto lockedOrRefused(Body body) {
  try {
    const std::scoped_lock lock(compilerMutex);
    return body();
  } catch (const Unsupported& reason) {
    machine().refuse(reason.what());
  }
}

// Remarks about loops that were not unrolled mean nothing to the user.
void refuseOnError(const DiagnosticInfo* info, void* /*unused*/) {
  if (info->getSeverity() != DS_Error) return;
  std::string text;
  raw_string_ostream stream(text);
  DiagnosticPrinterRawOStream printer(stream);
  info->print(printer);
  machine().refuse("code that LLVM refuses: " + text);
}

Expected<std::unique_ptr<Module>> readDeviceIr(LLVMContext& context, const abi::HostModule& host) {
  const ArrayRef<uint8_t> bytes(host.deviceIr, host.deviceIrBytes);
  const auto sizeBytes = support::endian::read<uint64_t>(bytes.data(), endianness::native);
  SmallVector<uint8_t, 0> bitcode;
  if (Error error =
          compression::zstd::decompress(bytes.drop_front(sizeof sizeBytes), bitcode, sizeBytes)) {
    return error;
  }
  return parseBitcodeFile({toStringRef(bitcode), host.source}, context);
}

std::unique_ptr<Module> load(LLVMContext& context,
                             std::span<const abi::HostModule* const> modules) {
  context.setDiagnosticHandlerCallBack(refuseOnError);
  std::unique_ptr<Module> linked;
  for (const abi::HostModule* host : modules) {
    Expected<std::unique_ptr<Module>> module = readDeviceIr(context, *host);
    if (!module) throw Unsupported(std::string(host->source) + ": " + toString(module.takeError()));
    if ((*module)->getDataLayout().getPointerSizeInBits(kSharedAddressSpace) != 64) {
      throw Unsupported(std::string(host->source) + ", which was compiled with -fcuda-short-ptr");
    }
    if (linked == nullptr) {
      linked = std::move(*module);
    } else {
      Linker::linkModules(*linked, std::move(*module));
    }
  }
  return linked;
}

uint32_t threadLimitOf(const Function& kernel) {
  uint64_t threads = 0;
  for (const StringRef text :
       split(kernel.getFnAttribute("nvvm.maxntid").getValueAsString(), ',')) {
    if (uint32_t size = 0; !text.getAsInteger(10, size))
      threads = std::max<uint64_t>(threads, 1) * size;
  }
  return threads != 0 ? std::min<uint64_t>(threads, kMaxBlockThreads) : kMaxBlockThreads;
}

std::optional<core::Dim3> clusterDimOf(const Function& kernel) {
  StringRef text = kernel.getFnAttribute("nvvm.cluster_dim").getValueAsString();
  core::Dim3 size{0, 1, 1};
  for (uint32_t& length : size) {
    text.consumeInteger(10, length);
    text.consume_front(",");
  }
  return size[0] != 0 ? std::optional(size) : std::nullopt;
}

uint32_t defaultDynamicBytes(uint32_t staticBytes) {
  constexpr uint32_t kWithoutOptIn = 48 << 10;
  return kWithoutOptIn - std::min(staticBytes, kWithoutOptIn);
}

// With a kernel filter, functions run without checks that were compiled to need them.
Guards guardsNeeded() {
  const core::Options& options = *machine().host.options;
  const bool isFiltered = !options.kernels.empty() || !options.skip_kernels.empty();
  return isFiltered ? Guards::AllFunctions : Guards::ExemptFunctions;
}

}  // namespace

class Image::Impl {
 public:
  explicit Impl(std::span<const abi::HostModule* const> modules)
      : module_(load(context_, modules)), places_(*module_) {
    for (const abi::HostModule* host : modules) {
      architecture_ = std::max(architecture_, host->architecture);
    }
    allocateVariables(*module_, addresses_);
    compileIndirectTargets();
    initialiseVariables(*module_, addresses_);
  }

  Kernel* findKernel(Image& image, const std::string& name) {
    Function* function = module_->getFunction(name);
    if (function == nullptr || function->isDeclaration() || !function->hasKernelCallingConv()) {
      return nullptr;
    }
    const auto [entry, isNew] = kernels_.try_emplace(name);
    Kernel& kernel = entry->second;
    if (isNew) {
      kernel.image = &image;
      kernel.name = name;
      kernel.params = layOutParameters(*function);
      kernel.architecture = architecture_;
      kernel.maxThreads = threadLimitOf(*function);
      kernel.staticSharedBytes = unitOf(*function).staticSharedBytes();
      kernel.clusterDim = clusterDimOf(*function);
      kernel.maxDynamicSharedBytes = defaultDynamicBytes(kernel.staticSharedBytes);
    }
    return &kernel;
  }

  [[nodiscard]] std::vector<std::string> kernelNames() const {
    std::vector<std::string> names;
    for (const Function& function : *module_) {
      if (function.hasKernelCallingConv()) names.push_back(function.getName().str());
    }
    return names;
  }

  std::optional<abi::AddressRange> findVariable(const std::string& name) {
    const GlobalVariable* variable = module_->getNamedGlobal(name);
    const uint64_t address = variable != nullptr ? addresses_.lookup(variable) : 0;
    if (address == 0) return std::nullopt;
    return {
        {address, address + module_->getDataLayout().getTypeAllocSize(variable->getValueType())}};
  }

  const KernelCode* compile(Kernel& kernel) {
    if (kernel.code != nullptr) return kernel.code;
    Function& function = *module_->getFunction(kernel.name);
    const Unit unit = unitOf(function);
    Emitter ir(context_, places_);
    const Lowered lowered = lower(ir, unit);
    KernelCode& code = codes_.emplace_back();
    code.runsRows = !ir.usesScheduler() && !(unit.callsIndirectly() && targetsUseScheduler_);
    code.variablesBytes = unit.variablesBytes() + targetsVariablesBytes_;
    code.staticSharedBytes = kernel.staticSharedBytes;
    code.name = demangle(StringRef(kernel.name).split("__cudamem_").first);

    Function* entry = addEntry(ir, *lowered.roots.front(), code.runsRows);
    lowered.roots.front()->setLinkage(GlobalValue::InternalLinkage);
    entry->setName("kernel");
    compiler().optimise(*lowered.module, code.runsRows ? kRowPipeline : kThreadPipeline);
    code.entry = reinterpret_cast<decltype(code.entry)>(
        compiler().compile(*lowered.module, {entry}).front());
    return kernel.code = &code;
  }

  void reset() {
    initialiseVariables(*module_, addresses_);
    for (auto& [name, kernel] : kernels_) {
      kernel.maxDynamicSharedBytes = defaultDynamicBytes(kernel.staticSharedBytes);
    }
  }

 private:
  using Lowered = Unit::Copy;

  [[nodiscard]] Unit unitOf(Function& kernel) const { return {{&kernel}, targetsShared_}; }

  Lowered lower(Emitter& ir, const Unit& unit) {
    Lowered lowered = unit.copy(addresses_);
    Module& module = *lowered.module;
    compiler().claim(module);
    const bool isUnoptimised =
        any_of(module, [](const Function& each) { return each.hasOptNone(); });
    adoptForHost(ir, module, guardsNeeded());
    if (isUnoptimised) compiler().optimise(module, kInlinePipeline);
    lowerDeviceCalls(ir, module);
    for (const auto& [name, offsetBytes] : unit.sharedLayout().offsets) {
      if (GlobalVariable* variable = module.getNamedGlobal(name)) {
        placeSharedVariable(ir, *variable, offsetBytes);
      }
    }
    StripDebugInfo(module);
    return lowered;
  }

  // Variables can hold these functions' addresses, so they are compiled before any kernel.
  void compileIndirectTargets() {
    SmallVector<Function*> targets;
    for (Function& function : *module_) {
      if (!function.isDeclaration() && !function.hasKernelCallingConv() &&
          function.hasAddressTaken(nullptr, false, true, /*IngoreLLVMUsed=*/true)) {
        targets.push_back(&function);
      }
    }
    if (targets.empty()) return;
    const Unit unit(targets, {});
    Emitter ir(context_, places_);
    const Lowered lowered = lower(ir, unit);
    compiler().optimise(*lowered.module, kThreadPipeline);
    for (const auto [target, address] :
         zip(targets, compiler().compile(*lowered.module, lowered.roots))) {
      addresses_[target] = address;
    }
    targetsShared_ = unit.sharedLayout();
    targetsUseScheduler_ = ir.usesScheduler();
    targetsVariablesBytes_ = unit.variablesBytes();
  }

  LLVMContext context_;
  std::unique_ptr<Module> module_;
  PlaceTable places_;
  uint32_t architecture_ = 0;
  Addresses addresses_;
  std::map<std::string, Kernel> kernels_;
  std::deque<KernelCode> codes_;
  SharedLayout targetsShared_;
  bool targetsUseScheduler_ = false;
  uint64_t targetsVariablesBytes_ = 0;
};

Image::Image(std::span<const abi::HostModule* const> modules)
    : impl_(lockedOrRefused([&] { return std::make_unique<Impl>(modules); })) {}

Image::~Image() = default;

Kernel* Image::findKernel(const std::string& name) {
  return lockedOrRefused([&] { return impl_->findKernel(*this, name); });
}

std::vector<std::string> Image::kernelNames() {
  return lockedOrRefused([&] { return impl_->kernelNames(); });
}

std::optional<abi::AddressRange> Image::findVariable(const std::string& name) {
  return lockedOrRefused([&] { return impl_->findVariable(name); });
}

const KernelCode& Image::compile(Kernel& kernel) {
  if (const KernelCode* code = kernel.code) return *code;
  return *lockedOrRefused([&] { return impl_->compile(kernel); });
}

void Image::reset() {
  lockedOrRefused([&] { impl_->reset(); });
}

}  // namespace cudamem::cpu
