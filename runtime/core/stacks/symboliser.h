// Turns addresses of host instructions into frames, from the program's DWARF.
#pragma once

#include <cstdint>
#include <span>

#include "report/finding.h"

namespace cudamem::core {

// Thread-safe. An instruction without a line gives no frame. The first call reads the line tables.
Stack symbolise(std::span<const uintptr_t> instructions);

}  // namespace cudamem::core
