// Explains a crash of host code, if it touched memory that is CUDA's.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "core/findings/findings.h"
#include "core/memory/address_space.h"

namespace cudamem::core {

struct HostFault {
  uint64_t address = 0;
  std::optional<abi::AccessKind> access;
  std::array<uintptr_t, 32> instructions{};  // The faulty one and its callers, then zeros.
};

// Makes no CUDA call. Does nothing if the address is in no block that we know.
void reportHostFault(AddressSpace& memory, Findings& findings, const HostFault& fault);

}  // namespace cudamem::core
