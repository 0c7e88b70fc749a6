// Where the lines of a generated source file were written, such as in a Python string. Thread-safe,
// and for the whole process, since a program may compile before it starts CUDA.
#pragma once

#include "report/finding.h"

namespace cudamem::core {

struct SourceLine {
  std::string file;
  uint32_t line = 0;

  auto operator<=>(const SourceLine&) const = default;
};

void setOriginOf(SourceLine generated, SourceLine origin);

// Moves the frame to its line's origin, if there is one.
void followToOrigin(Frame& frame);

}  // namespace cudamem::core
