// Says in clang's flags what an nvcc command line asks of the compiler.
#pragma once

#include <set>
#include <string>

#include "nvcc/command_line.h"

namespace cudamem::tools {

enum class Language { C, Cxx, Cuda };

// Without files, mode and architectures. Adds to `warnings` what it can honour only in part, and
// throws Error for what it cannot honour at all.
Words clangFlagsFor(const NvccCommandLine& line, Language language,
                    std::set<std::string>& warnings);

// The GPUs that -arch, -code and -gencode name, such as "sm_90a", or one of nvcc's keywords such as
// "native". Virtual ones count as real, since clang always makes both.
Words namedArchitectures(const NvccCommandLine& line);

}  // namespace cudamem::tools
