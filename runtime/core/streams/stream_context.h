// Follows a stream into its context.
#pragma once

#include "backend/backend.h"

namespace cudamem::core {

// While one lives, the current context is the stream's, where the stream's work will run.
class StreamContext {
 public:
  StreamContext(Backend& backend, StreamHandle stream)
      : backend_(backend),
        hasEntered_(stream > kPerThreadStream && backend.enterContextOf(stream)) {}
  ~StreamContext() {
    if (hasEntered_) backend_.leaveContext();
  }
  StreamContext(const StreamContext&) = delete;
  StreamContext& operator=(const StreamContext&) = delete;

 private:
  Backend& backend_;
  const bool hasEntered_;
};

}  // namespace cudamem::core
