// What the C library's allocator can be seen to have handed out, without replacing it.
#pragma once

#include <cstdint>
#include <optional>

namespace cudamem::core {

// The usable size of the block of glibc's malloc that begins at `address`, if it is less than
// `neededBytes`. Gives nothing unless it is certain: for a pointer into the middle of a block, for
// a small block of another thread than the first, and for any other allocator.
std::optional<uint64_t> heapBlockSmallerThan(uint64_t address, uint64_t neededBytes);

}  // namespace cudamem::core
