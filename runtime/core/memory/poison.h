// Makes memory count as unwritten, for uninit=1.
#pragma once

#include "backend/backend.h"
#include "core/memory/block.h"

namespace cudamem::core {

// For a part of a block that has a shadow. In the stream, or for zero at once.
void poison(Device& device, const Block& block, abi::AddressRange part, StreamHandle stream = 0);

}  // namespace cudamem::core
