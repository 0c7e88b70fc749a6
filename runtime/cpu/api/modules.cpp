#include "cpu/api/modules.h"

#include <dlfcn.h>

#include <algorithm>
#include <span>

#include "cpu/machine/machine.h"

namespace cudamem::cpu {
namespace {

constexpr uint32_t kOldestArchitecture = 75;

const void* binaryOf(const abi::HostModule* module) {
  Dl_info info{};
  dladdr(module, &info);
  return info.dli_fbase;
}

}  // namespace

void Modules::add(const abi::HostModule& module) {
  const std::scoped_lock lock(mutex_);
  modules_.push_back(&module);
  for (const abi::HostSymbol& symbol : std::span(module.symbols, module.symbolCount)) {
    symbols_.emplace(symbol.host, Symbol{&module, &symbol});
  }
}

void Modules::remove(const abi::HostModule& module) {
  const std::scoped_lock lock(mutex_);
  std::erase(modules_, &module);
  std::erase_if(symbols_, [&](const auto& entry) { return entry.second.module == &module; });
  for (const abi::HostSymbol& symbol : std::span(module.symbols, module.symbolCount)) {
    kernels_.erase(symbol.host);
  }
  images_.erase(&module);
}

Image& Modules::imageOf(const abi::HostModule& module) {
  if (const auto loaded = images_.find(&module); loaded != images_.end()) return *loaded->second;
  if (module.deviceIr == nullptr) {
    machine().refuse(std::string(module.source) +
                     ", whose device code was not compiled together with its host code");
  }
  std::vector<const abi::HostModule*> linked;
  for (const abi::HostModule* other : modules_) {
    const bool belongs = module.isRelocatable != 0 && other->isRelocatable != 0 &&
                         other->deviceIr != nullptr && binaryOf(other) == binaryOf(&module);
    if (other == &module || belongs) linked.push_back(other);
  }
  auto* image = new Image(linked);
  for (const abi::HostModule* member : linked) images_[member] = image;
  return *image;
}

Kernel* Modules::remember(Kernel* kernel) {
  if (kernel != nullptr) kernels_[kernel] = kernel;
  return kernel;
}

Kernel* Modules::kernel(const void* handle) {
  const std::scoped_lock lock(mutex_);
  if (const auto known = kernels_.find(handle); known != kernels_.end()) return known->second;
  const auto found = symbols_.lower_bound(handle);
  if (found == symbols_.end() || found->first != handle) return nullptr;
  const auto [module, symbol] = found->second;
  return kernels_[handle] = remember(imageOf(*module).findKernel(symbol->deviceName));
}

Kernel* Modules::kernelNamed(Image& image, const std::string& name) {
  const std::scoped_lock lock(mutex_);
  return remember(image.findKernel(name));
}

std::optional<abi::AddressRange> Modules::variable(const void* shadow) {
  const std::scoped_lock lock(mutex_);
  const auto found = symbols_.lower_bound(shadow);
  if (found == symbols_.end() || found->first != shadow) return std::nullopt;
  return imageOf(*found->second.module).findVariable(found->second.symbol->deviceName);
}

uint32_t Modules::architecture() {
  const std::scoped_lock lock(mutex_);
  uint32_t newest = kOldestArchitecture;
  for (const abi::HostModule* module : modules_) newest = std::max(newest, module->architecture);
  return newest;
}

void Modules::resetImages() {
  const std::scoped_lock lock(mutex_);
  std::set<Image*> images;
  for (const auto& [module, image] : images_) images.insert(image);
  for (Image* image : images) image->reset();
}

}  // namespace cudamem::cpu
