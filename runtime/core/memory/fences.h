// Keeps the addresses of freed memory from coming back, although the memory itself does.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <mutex>

#include "core/memory/address_space.h"

namespace cudamem::core {

// Thread-safe. The oldest fence goes when there are too many.
class Fences {
 public:
  // With the device's own memory, this stays within what the table's directory tells apart.
  static constexpr uint64_t kMostBytes = uint64_t{64} << 30;
  static constexpr size_t kMostFences = 4096;

  Fences(Backend& backend, AddressSpace& memory) : backend_(backend), memory_(memory) {}

  // For a block that CUDA has just freed. If its addresses can be had, the map shows it as freed.
  void protect(const Block& block, StackId freed);
  // Returns whether there was any.
  bool clear();

 private:
  [[nodiscard]] bool covers(abi::AddressRange range) const;
  void dropOldest();

  Backend& backend_;
  AddressSpace& memory_;
  std::mutex mutex_;
  std::map<uint64_t, uint64_t> ends_;  // By where they begin.
  std::deque<uint64_t> byAge_;
  uint64_t totalBytes_ = 0;
};

}  // namespace cudamem::core
