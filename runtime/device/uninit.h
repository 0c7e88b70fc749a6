// Keeps the shadow that says which bytes were written. See abi/table.h.
#pragma once

#include <cstdint>

#include "abi/checks.h"
#include "abi/table.h"
#include "device/table_lookup.h"
#include "device/verdict.h"

namespace cudamem::device {

class Shadow {
 public:
  explicit Shadow(abi::Entry buffer)
      : begin_(buffer.base), end_(buffer.end()), distance_(abi::shadowOffset(buffer.size())) {}

  void markWritten(const Request& request) const {
    const uint64_t end = clamp(request.address + request.sizeBytes);
#pragma unroll 1
    for (uint64_t byte = clamp(request.address); byte < end; ++byte) {
      *at<volatile uint8_t>(byte + distance_) = 1;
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
      if (isMarked(byte)) return false;
    }
    // Code that we did not compile leaves no mark, but it does overwrite the poison. One of its
    // bytes may equal the poison by chance, so look at the whole of the surrounding words.
    constexpr uint64_t kWordMask = sizeof(uint64_t) - 1;
#pragma unroll 1
    for (uint64_t byte = clamp(request.address & ~kWordMask);
         byte < clamp((end + kWordMask) & ~kWordMask); ++byte) {
      if (loadFresh<uint8_t>(byte) != abi::kPoisonByte && !isMarked(byte)) return false;
    }
    return true;
  }

 private:
  [[nodiscard]] bool isMarked(uint64_t byte) const {
    return loadFresh<uint8_t>(byte + distance_) != 0;
  }
  [[nodiscard]] uint64_t clamp(uint64_t address) const {
    return address < begin_ ? begin_ : address > end_ ? end_ : address;
  }

  uint64_t begin_;
  uint64_t end_;
  uint64_t distance_;
};

// For a good access to a buffer: updates its shadow, and says whether it reads what nothing wrote.
inline bool trackInitialisation(const Request& request, abi::Entry buffer) {
  if ((buffer.flags() & abi::kShadowed) == 0) return false;
  const Shadow shadow(buffer);
  const abi::AccessKind kind = request.traits.kind();
  const bool isUnwritten = kind != abi::AccessKind::Write && shadow.readsUnwritten(request);
  if (kind != abi::AccessKind::Read) shadow.markWritten(request);
  return isUnwritten;
}

}  // namespace cudamem::device
