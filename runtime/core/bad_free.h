// Reports frees that are wrong in themselves, or that come too early.
#pragma once

#include <cstdint>
#include <optional>

#include "core/contexts.h"

namespace cudamem::core {

// For a free that CUDA refuses. `block` is the one that holds the address, if any does.
void reportBadFree(Process& process, const HostCall& call, uint64_t address,
                   std::optional<Block> block);

// Reports each launch on another stream that holds a pointer into the block, if nothing orders a
// free in `stream` after it. A free without a stream has a null handle. In doubt, it takes them to
// be ordered.
void reportRacingLaunches(Process& process, const Contexts& contexts, const HostCall& call,
                          const Block& block, const StreamInfo& stream);

}  // namespace cudamem::core
