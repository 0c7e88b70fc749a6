// Keeps the shadow that says which bytes were written. See abi/table.h. Shared memory is poisoned
// in the same way as its block starts.
#pragma once

#include <cstdint>

#include "abi/checks.h"
#include "abi/table.h"
#include "device/table_lookup.h"
#include "device/verdict.h"

namespace cudamem::device {

// A byte for each byte, behind the buffer.
struct GlobalMarks {
  static constexpr uint64_t kGranuleBytes = 1;
  uint64_t distance;

  void set(uint64_t byte) const { *at<volatile uint8_t>(byte + distance) = 1; }
  [[nodiscard]] bool has(uint64_t byte) const { return loadFresh<uint8_t>(byte + distance) != 0; }
};

// All blocks share one table, in which an entry names the latest block that wrote its word. A later
// block can make a word seem written, but nothing makes it seem unwritten again.
struct SharedMarks {
  static constexpr uint64_t kGranuleBytes = 4;
  uint64_t table;
  uint64_t block;  // The launch's number above the block's.

  void set(uint64_t byte) const { __atomic_fetch_max(entryOf(byte), block, __ATOMIC_RELAXED); }
  [[nodiscard]] bool has(uint64_t byte) const { return *entryOf(byte) >= block; }

  [[nodiscard]] volatile uint64_t* entryOf(uint64_t byte) const {
    const uint64_t start = block * 0x9e3779b97f4a7c15 >> 32;
    return at<volatile uint64_t>(table) + (start + byte / kGranuleBytes) % abi::kSharedMarkCount;
  }
};

template <class Marks>
class Shadow {
 public:
  Shadow(abi::Bounds buffer, Marks marks)
      : begin_(buffer.base), end_(buffer.base + buffer.size), marks_(marks) {}

  // For a good access: updates the marks, and says whether it reads what nothing wrote.
  [[nodiscard]] bool track(const Request& request) const {
    const abi::AccessKind kind = request.traits.kind();
    const bool isUnwritten = kind != abi::AccessKind::Write && readsUnwritten(request);
    if (kind != abi::AccessKind::Read) markWritten(request);
    return isUnwritten;
  }

 private:
  void markWritten(const Request& request) const {
    const uint64_t end = clamp(request.address + request.sizeBytes);
#pragma unroll 1
    for (uint64_t byte = clamp(request.address) & -Marks::kGranuleBytes; byte < end;
         byte += Marks::kGranuleBytes) {
      marks_.set(byte);
    }
  }

  // Whether nothing wrote any of its bytes. Correct code reads padding, and words whose tail it
  // masks off.
  [[nodiscard]] bool readsUnwritten(const Request& request) const {
    if (request.traits.has(abi::kMayBeUnwritten) || request.traits.has(abi::kEnclosingWord)) {
      return false;
    }
    const uint64_t end = clamp(request.address + request.sizeBytes);
#pragma unroll 1
    for (uint64_t byte = clamp(request.address); byte < end; ++byte) {
      if (marks_.has(byte)) return false;
    }
    // Code that we did not compile leaves no mark, but it does overwrite the poison. One of its
    // bytes may equal the poison by chance, so look at the whole of the surrounding words.
    constexpr uint64_t kWordMask = sizeof(uint64_t) - 1;
#pragma unroll 1
    for (uint64_t byte = clamp(request.address & ~kWordMask);
         byte < clamp((end + kWordMask) & ~kWordMask); ++byte) {
      if (loadFresh<uint8_t>(byte) != abi::kPoisonByte && !marks_.has(byte)) return false;
    }
    return true;
  }

  [[nodiscard]] uint64_t clamp(uint64_t address) const {
    return address < begin_ ? begin_ : address > end_ ? end_ : address;
  }

  uint64_t begin_;
  uint64_t end_;
  Marks marks_;
};

inline bool trackInitialisation(const Request& request, abi::Entry buffer,
                                const abi::Layout& layout = {}) {
  const uint64_t distance = (buffer.flags() & abi::kShadowed) != 0
                                ? abi::shadowOffset(buffer.size())
                                : layout.poolShadowOffset;
  return distance != 0 &&
         Shadow({buffer.base, buffer.size()}, GlobalMarks{distance}).track(request);
}

}  // namespace cudamem::device
