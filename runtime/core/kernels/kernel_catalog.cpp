#include "core/kernels/kernel_catalog.h"

#include <algorithm>
#include <cstdlib>
#include <span>

#include "core/kernels/unpacker.h"
#include "support/align.h"
#include "support/diagnostics.h"
#include "support/unique_id.h"

namespace cudamem::core {
namespace {

constexpr char kExcluded[] = "it is excluded by the options";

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

}  // namespace

KernelCatalog::KernelCatalog(const Parts& parts, Device& device, ContextId context, uint64_t state)
    : parts_(parts),
      device_(device),
      context_(context),
      state_(state),
      checkedImages_(parts.memory, parts.sites, device, context, state),
      epoch_(uniqueId()) {
  if (parts.rewriter != nullptr)
    rewritten_.emplace(*parts.rewriter, parts.memory, parts.sites, device, context, state);
}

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
  auto fresh = std::make_unique<Kernel>(device_, found);
  load(*fresh, found);
  const std::lock_guard lock(mutex_);
  Kernel* kernel = kernels_.emplace_back(std::move(fresh)).get();
  return *byHandle_.try_emplace(handle, kernel).first->second;
}

void KernelCatalog::load(Kernel& kernel, const FoundKernel& found) {
  const Options& options = parts_.options;
  const bool isSelected = options.kernels.empty() || matches(options.kernels, found.name);
  const bool isExcluded =
      !isSelected || (!options.skip_kernels.empty() && matches(options.skip_kernels, found.name));
  KernelSource* source = &checkedImages_;
  KernelSource::Description description = source->describe(found);
  if (description.bytes.empty() && rewritten_) {
    source = &*rewritten_;
    description = isExcluded ? KernelSource::Description{{}, kExcluded} : source->describe(found);
  }
  const auto& [bytes, whyUnchecked, takesArrays] = description;
  if (bytes.empty()) {
    kernel.facts = &parts_.launches.addKernel(found.name, {}, {});
    kernel.whyUnchecked = whyUnchecked;
    kernel.isClosed = !isExcluded;
    if (kernel.isClosed) kernel.params = device_.parameters(found.function);
    kernel.facts->isPassedOver = !isSelected && rewritten_;
    kernel.facts->isSelected = isSelected && rewritten_;
    return;
  }

  kernel.source = source;
  kernel.takesArrays = takesArrays;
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
  kernel.facts = &parts_.launches.addKernel(found.name, info, roots);
  if (info.proofBytes != 0) {
    std::vector<uint32_t> sizes;
    sizes.reserve(kernel.params.size());
    for (const abi::ParamInfo& param : kernel.params) sizes.push_back(param.sizeBytes);
    kernel.proof = proof::LaunchProof::parse(unpacker.take<uint8_t>(info.proofBytes), sizes);
    if (!kernel.proof) core::info("cannot read the launch proof of " + found.name);
  }

  if (kernel.has(abi::kExempt)) kernel.whyUnchecked = "it has disable_sanitizer_instrumentation";
  kernel.facts->isSelected = isSelected;
  kernel.facts->isPassedOver = !isSelected;
  kernel.isExcluded = isExcluded;
  if (isExcluded) kernel.whyUnchecked = kExcluded;
  if (state_ == 0) {
    kernel.whyUnchecked = "the device had no memory left for the sanitizer";
  } else {
    kernel.moduleFlags = kernel.source->prepare(found, info);
  }
  // Later, loading might wait for a kernel that waits for this one.
  if (kernel.source->loadsQuickly()) {
    for (const abi::VariantInfo& each : abi::kVariants) std::ignore = kernel.code(each.variant);
  }
}

bool KernelCatalog::mayGoWith(const Kernel& kernel, const void* handle) const {
  const Image& image = kernel.image();
  if (image.module == handle || image.library == handle) return true;
  if (image.library != nullptr) return false;
  // The driver cannot say which library a function came from.
  const auto loaded =
      parts_.rewriter != nullptr ? parts_.rewriter->images.find(image.module) : nullptr;
  return loaded != nullptr ? loaded == parts_.rewriter->images.find(handle)
                           : kernel.source == nullptr;
}

void KernelCatalog::forgetImage(const void* handle) {
  if (handle == nullptr) return;
  std::unique_lock lock(mutex_);
  bool hadChecks = false;
  const size_t gone = std::erase_if(byHandle_, [&](const auto& entry) {
    const bool goes = mayGoWith(*entry.second, handle);
    hadChecks |= goes && entry.second->source != nullptr;
    return goes;
  });
  if (gone != 0) epoch_ = uniqueId();
  lock.unlock();
  if (hadChecks) forgetImages();
}

void KernelCatalog::forgetImages() {
  checkedImages_.forgetImages();
  parts_.memory.with([&](AllocationMap& map) {
    map.eraseIf([&](const Block& block) {
      return block.kind == MemoryKind::Variable && block.context == context_;
    });
  });
  const std::lock_guard lock(mutex_);
  byHandle_.clear();
  epoch_ = uniqueId();
}

}  // namespace cudamem::core
