// Reports frees that are wrong in themselves, or that come too early.
#pragma once

#include <cstdint>
#include <optional>

#include "backend/backend.h"
#include "core/findings/findings.h"
#include "core/kernels/launch_log.h"
#include "core/memory/address_space.h"
#include "core/stacks/call_stack.h"
#include "core/state/contexts.h"
#include "core/streams/stream_order.h"
#include "report/site_table.h"

namespace cudamem::core {

struct BadFreeParts {
  Backend& backend;
  SiteTable& sites;
  StackDepot& stacks;
  AddressSpace& memory;
  StreamOrder& order;
  LaunchLog& launches;
  Findings& findings;
};

// For a free that CUDA refuses. `block` is the one that holds the address, if any does.
void reportBadFree(const BadFreeParts& parts, const HostCall& call, uint64_t address,
                   std::optional<Block> block);

// Reports each launch on another stream that holds a pointer into the block, if nothing orders a
// free in `stream` after it. A free without a stream has a null handle. In doubt, it takes them to
// be ordered.
void reportRacingLaunches(const BadFreeParts& parts, const Contexts& contexts, const HostCall& call,
                          const Block& block, const StreamInfo& stream);

}  // namespace cudamem::core
