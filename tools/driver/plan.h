// Turns a command line with -fsanitize-cudamem into the command for the real clang.
#pragma once

#include "common/process.h"
#include "driver/arguments.h"
#include "driver/toolchain.h"

namespace cudamem::tools {

// Clang's own default is older than any GPU that CUDA 13 knows. This one is nvcc's.
inline constexpr char kDefaultArchitecture[] = "sm_75";

// Touches no file. Throws Error for what cannot be built with the sanitizer. `ptxasOptions`
// names a file through which the plugin may speak to ptxas.
Command planCheckedBuild(const Invocation& invocation, const Toolchain& toolchain,
                         const Path& ptxasOptions);

}  // namespace cudamem::tools
