#include "core/kernels/kernel.h"

#include "support/diagnostics.h"
#include "support/format.h"

namespace cudamem::core {

Kernel::Kernel(Device& device, FoundKernel found) : device_(device), found_(std::move(found)) {
  Slot& original = variants_[static_cast<size_t>(Variant::Original)];
  original.code = {found_.function, device.attributes(found_.function)};
  original.isLoaded = true;
  maxDynamicSharedBytes = original.code.attributes.maxDynamicSharedBytes;
}

const Kernel::Code& Kernel::code(Variant variant) const {
  Slot& slot = variants_[static_cast<size_t>(variant)];
  if (slot.isLoaded.load(std::memory_order_acquire)) return slot.code;
  const std::lock_guard lock(loadMutex_);
  if (!slot.isLoaded && (facts->info.flags & abi::infoOf(variant).flag) != 0) {
    if (const Function function = source->load(found_, facts->info, variant)) {
      if (function.driver != found_.function.driver)
        device_.copySettings(found_.function, function);
      slot.code = {function, device_.attributes(function)};
    } else {
      // A launch that goes unchecked for want of it says so.
      info(fmt::format("cannot load the {} variant of {}", abi::infoOf(variant).name, found_.name));
    }
  }
  slot.isLoaded.store(true, std::memory_order_release);
  return slot.code;
}

void Kernel::shareSettings() {
  const std::lock_guard lock(loadMutex_);
  for (const Slot& slot : variants_) {
    const Function& function = slot.code.function;
    if (function && function.driver != found_.function.driver)
      device_.copySettings(found_.function, function);
  }
  maxDynamicSharedBytes = device_.attributes(found_.function).maxDynamicSharedBytes;
}

}  // namespace cudamem::core
