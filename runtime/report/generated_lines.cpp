#include "report/generated_lines.h"

#include <map>
#include <mutex>

namespace cudamem::core {
namespace {

struct Origins {
  std::mutex mutex;
  std::map<SourceLine, SourceLine> lines;
};

// Never destroyed, since findings are made during exit.
Origins& origins() {
  static Origins& instance = *new Origins;
  return instance;
}

}  // namespace

void setOriginOf(SourceLine generated, SourceLine origin) {
  const std::lock_guard lock(origins().mutex);
  origins().lines[std::move(generated)] = std::move(origin);
}

void followToOrigin(Frame& frame) {
  const std::lock_guard lock(origins().mutex);
  const auto found = origins().lines.find({frame.file, frame.line});
  if (found == origins().lines.end()) return;
  frame = {.file = found->second.file, .function = frame.function, .line = found->second.line};
}

}  // namespace cudamem::core
