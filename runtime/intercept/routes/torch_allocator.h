// Marks the blocks of PyTorch's caching allocator, and has it hold freed ones back.
//
// Its trace hook tells of each block. To hold one, the tensor's deleter first calls recordStream
// with a stream of ours, as core::HoldingEvents says. So the allocator's counts stay what they
// would be, and it takes held blocks back by itself before it runs out of memory.
#pragma once

#include <cstdint>

namespace cudamem::intercept {

// See abi/python.h.
struct TorchAllocator {
  void* object;
  uint32_t recordStreamSlot;
  uint32_t attachTrackerSlot;
  void* wrapStream;
};

// Once, before any other thread uses the allocator.
void followTorchAllocator(const TorchAllocator& allocator);

}  // namespace cudamem::intercept
