// One call of a host function, which may have returned since.
#pragma once

#include <pthread.h>

#include <cstdint>
#include <optional>

namespace cudamem::core {

// Whether the address is in a frame of the calling thread.
bool isOnOwnStack(uint64_t address);

class LiveFrame {
 public:
  // The calling thread's frame that holds the address.
  static std::optional<LiveFrame> holding(uint64_t address);

  // False unless we are sure, which only the frame's own thread can be. A new call of the same
  // function at the same depth takes the old one's place.
  [[nodiscard]] bool hasReturned() const;

 private:
  pthread_t thread_ = pthread_self();
  uint64_t top_ = 0;  // The caller's stack pointer.
  uint64_t returnAddress_ = 0;
  uint64_t function_ = 0;
};

}  // namespace cudamem::core
