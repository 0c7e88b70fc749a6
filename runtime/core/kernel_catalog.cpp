#include "core/kernel_catalog.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <span>

#include "core/align.h"
#include "core/diagnostics.h"
#include "core/format.h"
#include "core/unique_id.h"

namespace cudamem::core {
namespace {

// Of the memory in which the driver puts an image's variables.
constexpr uint64_t kImageAlignment = 256;

struct CachedKernel {
  uint64_t epoch;
  const void* handle;
  Kernel* kernel;
};
constinit thread_local std::array<CachedKernel, 64> cachedKernels{};

// A template's name begins with its return type, which a pattern need not spell.
bool matches(const Pattern& pattern, const std::string& mangled) {
  const std::string name = demangle(mangled);
  constexpr std::string_view kReturnType = "void ";
  return pattern.matches(name) ||
         (name.starts_with(kReturnType) && pattern.matches(name.substr(kReturnType.size())));
}

// Takes arrays off the front of what was read from an image.
class Unpacker {
 public:
  Unpacker(std::span<const std::byte> bytes, const std::string& owner)
      : rest_(bytes), owner_(owner) {}

  template <class T>
  std::vector<T> take(size_t count) {
    if (count > rest_.size() / sizeof(T))
      internalError("the image's data on " + owner_ + " is cut short");
    std::vector<T> values(count);
    if (count != 0) std::memcpy(values.data(), rest_.data(), count * sizeof(T));
    rest_ = rest_.subspan(count * sizeof(T));
    return values;
  }

  void requireVersion() const {
    const uint32_t version = Unpacker(*this).take<uint32_t>(1).front();
    if (version == abi::kVersion) return;
    fatal(kUsageStatus,
          fmt::format("{} was compiled for version {} of the sanitizer's interface, and this "
                      "libcudamem.so has version {}; rebuild it",
                      owner_, version, abi::kVersion));
  }

 private:
  std::span<const std::byte> rest_;
  const std::string& owner_;
};

}  // namespace

void Kernel::shareSettings(Device& device) {
  const Function own = code(Variant::Own).function;
  for (const Variant variant : {Variant::Plain, Variant::Lean, Variant::Full}) {
    if (has(variant)) device.copySettings(own, code(variant).function);
  }
  maxDynamicSharedBytes = device.attributes(own).maxDynamicSharedBytes;
}

KernelCatalog::KernelCatalog(Process& process, Device& device, ContextId context, uint64_t state)
    : process_(process), device_(device), context_(context), state_(state), epoch_(uniqueId()) {}

Kernel* KernelCatalog::find(const void* handle) {
  CachedKernel& cached = cachedKernels[(addressOf(handle) * 0x9e3779b97f4a7c15) >> 58];
  if (cached.handle == handle && cached.epoch == epoch_.load(std::memory_order_acquire)) {
    return cached.kernel;
  }
  const std::lock_guard lock(mutex_);
  const auto found = byHandle_.find(handle);
  if (found == byHandle_.end()) return nullptr;
  cached = {epoch_, handle, found->second};
  return found->second;
}

Kernel& KernelCatalog::add(const void* handle, const FoundKernel& found) {
  // Loading can wait for running kernels, so it happens outside the lock. If two threads load the
  // same kernel, both results are good.
  Kernel* kernel = nullptr;
  {
    const std::lock_guard lock(mutex_);
    kernel = &kernels_.emplace_back();
    imageHandles_.insert({found.image.module, found.image.library});
  }
  load(*kernel, found);
  const std::lock_guard lock(mutex_);
  return *byHandle_.try_emplace(handle, kernel).first->second;
}

void KernelCatalog::load(Kernel& kernel, const FoundKernel& found) {
  kernel.variants[static_cast<size_t>(Variant::Own)] = {found.function,
                                                        device_.attributes(found.function)};
  const std::vector<std::byte> bytes = readGlobal(found.image, found.name + abi::kKernelInfoSuffix);
  if (bytes.empty()) {
    kernel.facts = &process_.launches.addKernel(found.name, {}, {});
    kernel.whyUnchecked = "it was not compiled with -fsanitize-cudamem";
    kernel.shareSettings(device_);
    return;
  }

  Unpacker unpacker(bytes, found.name);
  unpacker.requireVersion();
  const auto info = unpacker.take<abi::KernelInfo>(1).front();
  kernel.params = unpacker.take<abi::ParamInfo>(info.paramCount);
  const auto roots = unpacker.take<abi::RootInfo>(info.rootCount);
  for (const abi::RootInfo& root : roots) {
    if (root.param >= info.paramCount ||
        root.offsetBytes + sizeof(uint64_t) > kernel.params[root.param].sizeBytes) {
      internalError("a root of " + found.name + " lies outside its parameters");
    }
  }
  kernel.windows = unpacker.take<abi::WindowInfo>(info.windowCount);
  for (const abi::WindowInfo& window : kernel.windows) {
    if (window.root >= info.rootCount || window.scale == 0) {
      internalError("a window of " + found.name + " is malformed");
    }
  }
  kernel.facts = &process_.launches.addKernel(found.name, info, roots);
  if (info.proofBytes != 0) {
    std::vector<uint32_t> sizes;
    sizes.reserve(kernel.params.size());
    for (const abi::ParamInfo& param : kernel.params) sizes.push_back(param.sizeBytes);
    kernel.proof = proof::LaunchProof::parse(unpacker.take<uint8_t>(info.proofBytes), sizes);
    if (!kernel.proof) core::info("cannot read the launch proof of " + found.name);
  }

  loadVariants(kernel, found);
  if (kernel.has(abi::kExempt)) kernel.whyUnchecked = "it has disable_sanitizer_instrumentation";
  const Options& options = process_.options;
  kernel.facts->isSelected = options.kernels.empty() || matches(options.kernels, found.name);
  kernel.isExcluded = !kernel.facts->isSelected ||
                      (!options.skip_kernels.empty() && matches(options.skip_kernels, found.name));
  if (kernel.isExcluded) kernel.whyUnchecked = "it is excluded by the options";
  if (state_ == 0) {
    kernel.whyUnchecked = "the device had no memory left for the sanitizer";
    return;
  }
  kernel.moduleFlags = loadModule(found.image, info.moduleId);
  if ((kernel.moduleFlags & abi::kIsRelocatable) != 0) loadLinkedModules(found.image);
}

// A kernel can reach the variables of any module that is linked with its own.
void KernelCatalog::loadLinkedModules(const Image& image) {
  std::unique_lock lock(mutex_);
  if (whollyLoaded_.contains(image.module)) return;
  lock.unlock();
  constexpr std::string_view kPrefix = abi::kAnchorPrefix;
  for (const std::string& name : device_.kernelNames(image)) {
    if (!name.starts_with(kPrefix)) continue;
    loadModule(image, std::strtoull(name.c_str() + kPrefix.size(), nullptr, 16));
  }
  lock.lock();
  whollyLoaded_.insert(image.module);
}

void KernelCatalog::loadVariants(Kernel& kernel, const FoundKernel& found) {
  struct Row {
    Variant variant;
    abi::KernelFlag flag;
    const char* infix;
  };
  for (const Row& row : {Row{Variant::Plain, abi::kHasPlain, abi::kPlainInfix},
                         Row{Variant::Lean, abi::kHasLean, abi::kLeanInfix},
                         Row{Variant::Full, abi::kHasFull, abi::kFullInfix}}) {
    if (!kernel.has(row.flag)) continue;
    const std::string name =
        fmt::format("{}{}{:x}", found.name, row.infix, kernel.facts->info.moduleId);
    const Function function = device_.findFunction(found.image, name);
    if (function) {
      kernel.variants[static_cast<size_t>(row.variant)] = {function, device_.attributes(function)};
    } else {
      info("cannot load " + name);  // A launch that goes unchecked for want of it says so.
    }
  }
  kernel.shareSettings(device_);
}

void KernelCatalog::loadModule(uint64_t moduleId) {
  std::unique_lock lock(mutex_);
  const std::vector<Image> images = images_;
  lock.unlock();
  for (const Image& image : images) loadModule(image, moduleId);
}

uint32_t KernelCatalog::loadModule(const Image& image, uint64_t moduleId) {
  std::unique_lock lock(mutex_);
  const auto known = moduleFlags_.find({image.module, moduleId});
  if (known != moduleFlags_.end()) return known->second;
  const bool isNewImage = std::ranges::find(images_, image.module, &Image::module) == images_.end();
  lock.unlock();

  uint32_t flags = 0;
  const std::string name = fmt::format("{}{:x}", abi::kModuleInfoPrefix, moduleId);
  if (const std::vector<std::byte> bytes = readGlobal(image, name); !bytes.empty()) {
    Unpacker unpacker(bytes, name);
    unpacker.requireVersion();
    const auto module = unpacker.take<abi::ModuleInfo>(1).front();
    const auto json = unpacker.take<char>(module.jsonBytes);
    process_.sites.addModule(moduleId, {json.begin(), json.end()});
    if (module.globalCount != 0) addGlobals(image, moduleId, module.flags);
    flags = module.flags;
  }
  if (const auto symbol =
          isNewImage ? device_.findGlobal(image, abi::kStateSymbol) : std::nullopt) {
    device_.upload(symbol->begin, std::as_bytes(std::span(&state_, 1)));
    device_.finishCopies();
  }

  lock.lock();
  if (isNewImage) images_.push_back(image);
  moduleFlags_[{image.module, moduleId}] = flags;
  return flags;
}

void KernelCatalog::addGlobals(const Image& image, uint64_t moduleId, uint32_t moduleFlags) {
  const std::string name = fmt::format("{}{:x}", abi::kGlobalsPrefix, moduleId);
  const std::vector<std::byte> bytes = readGlobal(image, name);
  const auto globals =
      Unpacker(bytes, name).take<abi::GlobalInfo>(bytes.size() / sizeof(abi::GlobalInfo));
  process_.memory.with([&](AllocationMap& map) {
    for (const abi::GlobalInfo& global : globals) {
      if (global.address < abi::kNullPageBytes || global.sizeBytes == 0) continue;
      // Unchecked files' variables may be linked in between, and another image's may follow.
      const bool hasOpenEnd = (moduleFlags & abi::kIsRelocatable) != 0 ||
                              (global.address + global.sizeBytes) % kImageAlignment == 0;
      map.insert({.base = global.address,
                  .sizeBytes = global.sizeBytes,
                  .context = context_,
                  .variable = abi::makeHandle(moduleId, global.variable),
                  .kind = MemoryKind::Variable,
                  .isReadOnly = global.space == static_cast<uint32_t>(abi::Space::Constant),
                  .hasOpenEnd = hasOpenEnd});
    }
  });
}

std::vector<std::byte> KernelCatalog::readGlobal(const Image& image, const std::string& name) {
  const std::optional<abi::AddressRange> range = device_.findGlobal(image, name);
  if (!range) return {};
  std::vector<std::byte> bytes(range->end - range->begin);
  if (device_.download(bytes, range->begin) != kSuccess) bytes.clear();
  return bytes;
}

bool KernelCatalog::knowsImage(const void* handle) {
  const std::lock_guard lock(mutex_);
  return handle != nullptr && imageHandles_.contains(handle);
}

void KernelCatalog::forgetImages() {
  process_.memory.with([&](AllocationMap& map) {
    map.eraseIf([&](const Block& block) {
      return block.kind == MemoryKind::Variable && block.context == context_;
    });
  });
  const std::lock_guard lock(mutex_);
  byHandle_.clear();
  images_.clear();
  imageHandles_.clear();
  whollyLoaded_.clear();
  moduleFlags_.clear();
  epoch_ = uniqueId();
}

}  // namespace cudamem::core
