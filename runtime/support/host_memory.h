// What the operating system can say about an address.
#pragma once

#include <cstdint>

#include "abi/records.h"

namespace cudamem::core {

enum class HostMemory : uint8_t {
  Readable,
  Unmapped,
  Unclear,  // Reserved but not readable, as device memory is, or the system would not say.
};

HostMemory classifyAddress(uint64_t address);

// Ranges that nothing but ordinary host memory will ever occupy. Empty where that is not certain.
abi::AddressRange programHeap();
abi::AddressRange mainStack();

}  // namespace cudamem::core
