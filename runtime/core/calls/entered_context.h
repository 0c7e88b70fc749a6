// Follows a stream or a graph's node into its context.
#pragma once

#include "backend/backend.h"

namespace cudamem::core {

// While one lives, the current context is that in which the stream's or the node's work will run.
class EnteredContext {
 public:
  EnteredContext(Backend& backend, StreamHandle stream)
      : backend_(backend),
        hasEntered_(stream > kPerThreadStream && backend.enterContextOf(stream)) {}
  EnteredContext(Backend& backend, const KernelNode& node)
      : backend_(backend), hasEntered_(backend.enterContext(node.context)) {}
  ~EnteredContext() {
    if (hasEntered_) backend_.leaveContext();
  }
  EnteredContext(const EnteredContext&) = delete;
  EnteredContext& operator=(const EnteredContext&) = delete;

 private:
  Backend& backend_;
  const bool hasEntered_;
};

}  // namespace cudamem::core
