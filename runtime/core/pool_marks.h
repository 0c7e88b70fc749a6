// The blocks that a program's own allocator marks inside its allocations.
#pragma once

#include <cstdint>
#include <string_view>

#include "core/contexts.h"

namespace cudamem::core {

// Thread-safe. A mark outside any known allocation is ignored, since the pool may be host memory.
class PoolMarks {
 public:
  PoolMarks(Process& process, Contexts& contexts) : process_(process), contexts_(contexts) {}

  // `api` is never freed.
  void mark(const char* api, uint64_t base, uint64_t sizeBytes);
  void release(const char* api, uint64_t base);
  void setName(uint64_t base, std::string_view name);
  // Makes all of the range plain pool memory again.
  void clear(abi::AddressRange range);

 private:
  Process& process_;
  Contexts& contexts_;
};

}  // namespace cudamem::core
