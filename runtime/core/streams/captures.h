// The stream captures that are open, as far as we have been told.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <vector>

#include "backend/backend.h"

namespace cudamem::core {

// Thread-safe.
class Captures {
 public:
  // Around a call that begins one. `stream` is as described after the call, whatever its result.
  void beforeBegin();
  void afterBegin(const StreamInfo& stream);
  // A capture ends with cudaStreamEndCapture, with the stream that began it, or with the context.
  // `stream` is as described before the call.
  void end(const StreamInfo& stream);
  void endAllIn(ContextId context);

  [[nodiscard]] bool anyIsOpen() const { return count_ != 0; }
  [[nodiscard]] bool knows(uint64_t captureId) const;

  // Gives false if one is open. Otherwise gives what `action` does, and none begins meanwhile.
  template <class Action>
  bool whileNoneIsOpen(Action action) {
    const std::lock_guard lock(mutex_);
    return count_ == 0 && action();
  }

 private:
  mutable std::mutex mutex_;
  std::vector<StreamInfo> origins_;
  std::atomic<size_t> count_ = 0;  // With those that are being begun.
};

}  // namespace cudamem::core
