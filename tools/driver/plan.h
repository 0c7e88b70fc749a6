// Turns a command line with -fsanitize-cudamem into the command for the real clang.
#pragma once

#include "driver/arguments.h"
#include "driver/toolchain.h"
#include "support/process.h"

namespace cudamem::tools {

// Touches no file. Throws Error for what cannot be built with the sanitizer.
Command planCheckedBuild(const Invocation& invocation, const Toolchain& toolchain);

}  // namespace cudamem::tools
