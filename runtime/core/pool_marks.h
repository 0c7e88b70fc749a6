// The blocks that a program's own allocator marks inside its allocations.
#pragma once

#include <cstdint>
#include <string_view>

#include "core/process.h"

namespace cudamem::core {

// Thread-safe. A mark outside any known allocation is ignored, since the pool may be host memory.
class PoolMarks {
 public:
  explicit PoolMarks(Process& process) : process_(process) {}

  // `api` is never freed.
  void mark(const char* api, uint64_t base, uint64_t sizeBytes);
  void release(const char* api, uint64_t base);
  void setName(uint64_t base, std::string_view name);
  // Makes all of the range plain pool memory again.
  void clear(abi::AddressRange range);

 private:
  Process& process_;
};

}  // namespace cudamem::core
