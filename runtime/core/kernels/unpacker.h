// Reads what the pass wrote for the runtime.
#pragma once

#include <cstring>
#include <span>
#include <string>
#include <vector>

#include "abi/records.h"
#include "support/diagnostics.h"
#include "support/format.h"

namespace cudamem::core {

// Takes arrays off the front of what was read from an image.
class Unpacker {
 public:
  Unpacker(std::span<const std::byte> bytes, const std::string& owner)
      : rest_(bytes), owner_(owner) {}

  template <class T>
  std::vector<T> take(size_t count) {
    if (count > rest_.size() / sizeof(T))
      internalError("the image's data on " + owner_ + " is cut short");
    std::vector<T> values(count);
    if (count != 0) std::memcpy(values.data(), rest_.data(), count * sizeof(T));
    rest_ = rest_.subspan(count * sizeof(T));
    return values;
  }

  void requireVersion() const {
    const uint32_t version = Unpacker(*this).take<uint32_t>(1).front();
    if (version == abi::kVersion) return;
    fatal(kUsageStatus,
          fmt::format("{} was compiled for version {} of the sanitizer's interface, and this "
                      "libcudamem.so has version {}; rebuild it",
                      owner_, version, abi::kVersion));
  }

 private:
  std::span<const std::byte> rest_;
  const std::string& owner_;
};

}  // namespace cudamem::core
