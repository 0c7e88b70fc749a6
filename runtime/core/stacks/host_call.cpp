#include "core/stacks/host_call.h"

#include <span>

namespace cudamem::core {

CallNotes& callNotes() {
  constinit static thread_local CallNotes notes;
  return notes;
}

const char* deviceNameOf(const void* symbol, const abi::HostModule* module) {
  if (module == nullptr) return nullptr;
  for (const abi::HostSymbol& each : std::span(module->symbols, module->symbolCount)) {
    if (each.host == symbol) return each.deviceName;
  }
  return nullptr;
}

}  // namespace cudamem::core
