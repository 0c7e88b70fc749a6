#include "support/host_heap.h"

#include <malloc.h>
#include <unistd.h>

#include <cstring>

#include "support/align.h"
#include "support/host_memory.h"

namespace cudamem::core {
namespace {

// What glibc keeps in front of each block.
struct Header {
  uint64_t previousBytes;  // The last word of the block before, while that is in use.
  uint64_t sizeAndFlags;

  [[nodiscard]] uint64_t sizeBytes() const { return sizeAndFlags & ~uint64_t{7}; }
  // Of a block in the main arena.
  [[nodiscard]] bool isInHeap() const {
    return (sizeAndFlags & 0xe) == 0 && sizeBytes() >= 2 * sizeof(Header);
  }
  [[nodiscard]] bool followsUsedBlock() const { return (sizeAndFlags & 1) != 0; }
  [[nodiscard]] bool isMappedAlone() const { return (sizeAndFlags & 0xf) == 2; }
};

// Other threads may be allocating. What they change can end a walk, but not take it out of the
// heap.
__attribute__((no_sanitize("address", "thread"))) Header headerAt(uint64_t address) {
  const auto* words = reinterpret_cast<const volatile uint64_t*>(address);
  return {0, words[1]};
}

// The word before a pointer into an array may look like a header. Only the chain from the heap's
// start tells.
bool isOnChain(uint64_t first, uint64_t header) {
  // An array that has been walked to once need not be walked to for each of its elements.
  constinit static thread_local abi::AddressRange lastPassed{};
  if (header > lastPassed.begin && header < lastPassed.end) return false;
  uint64_t at = first;
  while (at < header) {
    const Header each = headerAt(at);
    if (!each.isInHeap() || each.sizeBytes() > abi::kAddressMask) return false;
    if (each.sizeBytes() > header - at) lastPassed = {at, at + each.sizeBytes()};
    at += each.sizeBytes();
  }
  return at == header;
}

std::optional<uint64_t> mappedBlockBytes(uint64_t header) {
  constexpr uint64_t kLeastMappedBytes = 128 * kKiB;
  const auto pageBytes = static_cast<uint64_t>(getpagesize());
  if (header % pageBytes != 0 || classifyAddress(header) != HostMemory::Readable)
    return std::nullopt;
  Header found{};
  std::memcpy(&found, reinterpret_cast<const void*>(header), sizeof found);
  const bool isBlock = found.isMappedAlone() && found.previousBytes == 0 &&
                       found.sizeBytes() % pageBytes == 0 && found.sizeBytes() >= kLeastMappedBytes;
  return isBlock ? std::optional(found.sizeBytes() - sizeof(Header)) : std::nullopt;
}

}  // namespace

std::optional<uint64_t> heapBlockSmallerThan(uint64_t address, uint64_t neededBytes) {
  if (address % sizeof(Header) != 0) return std::nullopt;
  const uint64_t header = address - sizeof(Header);
  static const uint64_t kFirst = alignUp(programHeap().begin, sizeof(Header));
  const uint64_t end = addressOf(sbrk(0));
  if (kFirst == 0 || header < kFirst || address >= end) {
    const std::optional<uint64_t> bytes = mappedBlockBytes(header);
    return bytes && *bytes < neededBytes && *bytes < mallinfo2().hblkhd ? bytes : std::nullopt;
  }
  const Header own = headerAt(header);
  const uint64_t usableBytes = own.sizeBytes() - sizeof own.previousBytes;
  if (!own.isInHeap() || usableBytes >= neededBytes || own.sizeBytes() > end - address)
    return std::nullopt;
  const bool isBlock =
      headerAt(header + own.sizeBytes()).followsUsedBlock() && isOnChain(kFirst, header);
  return isBlock ? std::optional(usableBytes) : std::nullopt;
}

}  // namespace cudamem::core
