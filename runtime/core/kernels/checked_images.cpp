#include "core/kernels/checked_images.h"

#include <algorithm>

#include "core/kernels/unpacker.h"

namespace cudamem::core {
namespace {

// Of the memory in which the driver puts an image's variables.
constexpr uint64_t kImageAlignment = 256;

}  // namespace

KernelSource::Description CheckedImages::describe(const FoundKernel& kernel) {
  return {readGlobal(kernel.image, kernel.name + abi::kKernelInfoSuffix),
          "it was not compiled with -fsanitize-cudamem"};
}

uint32_t CheckedImages::prepare(const FoundKernel& kernel, const abi::KernelInfo& info) {
  const uint32_t flags = loadModule(kernel.image, info.moduleId);
  if ((flags & abi::kIsRelocatable) != 0) loadLinkedModules(kernel.image);
  return flags;
}

Function CheckedImages::load(const FoundKernel& kernel, const abi::KernelInfo& info,
                             abi::Variant variant) {
  const char* infix = abi::infoOf(variant).infix;
  if (infix == nullptr) return kernel.function;
  return device_.findFunction(kernel.image,
                              fmt::format("{}{}{:x}", kernel.name, infix, info.moduleId));
}

// A kernel can reach the variables of any module that is linked with its own.
void CheckedImages::loadLinkedModules(const Image& image) {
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

void CheckedImages::loadModule(uint64_t moduleId) {
  std::unique_lock lock(mutex_);
  const std::vector<Image> images = images_;
  lock.unlock();
  for (const Image& image : images) loadModule(image, moduleId);
}

uint32_t CheckedImages::loadModule(const Image& image, uint64_t moduleId) {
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
    sites_.addModule(moduleId, {json.begin(), json.end()});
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

void CheckedImages::addGlobals(const Image& image, uint64_t moduleId, uint32_t moduleFlags) {
  const std::string name = fmt::format("{}{:x}", abi::kGlobalsPrefix, moduleId);
  const std::vector<std::byte> bytes = readGlobal(image, name);
  const auto globals =
      Unpacker(bytes, name).take<abi::GlobalInfo>(bytes.size() / sizeof(abi::GlobalInfo));
  memory_.with([&](AllocationMap& map) {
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

std::vector<std::byte> CheckedImages::readGlobal(const Image& image, const std::string& name) {
  const std::optional<abi::AddressRange> range = device_.findGlobal(image, name);
  if (!range) return {};
  std::vector<std::byte> bytes(range->end - range->begin);
  if (device_.download(bytes, range->begin) != kSuccess) bytes.clear();
  return bytes;
}

void CheckedImages::forgetImages() {
  const std::lock_guard lock(mutex_);
  images_.clear();
  whollyLoaded_.clear();
  moduleFlags_.clear();
}

}  // namespace cudamem::core
