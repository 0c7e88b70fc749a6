// Runs the real clang with the sanitizer.
#pragma once

#include "common/process.h"
#include "driver/arguments.h"

namespace cudamem::tools {

// Finds the toolchain, plans the command and runs it. Leaves no scratch file behind.
Ending runCheckedBuild(const Invocation& invocation);

}  // namespace cudamem::tools
