#include "core/streams/captures.h"

#include <algorithm>

namespace cudamem::core {

void Captures::beforeBegin() {
  const std::lock_guard lock(mutex_);
  ++count_;
}

void Captures::afterBegin(const StreamInfo& stream) {
  const std::lock_guard lock(mutex_);
  // The call fails on a stream that is being captured already.
  if (stream.captureId == 0 ||
      std::ranges::find(origins_, stream.captureId, &StreamInfo::captureId) != origins_.end()) {
    --count_;
  } else {
    origins_.push_back(stream);
  }
}

void Captures::end(const StreamInfo& stream) {
  const std::lock_guard lock(mutex_);
  count_ -= std::erase_if(origins_, [&](const StreamInfo& origin) {
    return origin.captureId == stream.captureId && origin.handle == stream.handle;
  });
}

void Captures::endAllIn(ContextId context) {
  const std::lock_guard lock(mutex_);
  count_ -=
      std::erase_if(origins_, [&](const StreamInfo& origin) { return origin.context == context; });
}

bool Captures::knows(uint64_t captureId) const {
  const std::lock_guard lock(mutex_);
  return std::ranges::find(origins_, captureId, &StreamInfo::captureId) != origins_.end();
}

}  // namespace cudamem::core
