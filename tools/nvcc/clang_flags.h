// Says in clang's flags what an nvcc command line asks of the compiler.
#pragma once

#include "nvcc/command_line.h"

namespace cudamem::tools {

enum class Language { C, Cxx, Cuda };

// Without files, mode and architectures. Throws Error for what it cannot honour.
Words clangFlagsFor(const NvccCommandLine& line, Language language);

// Whether each file is to have its own stub for a template kernel.
bool hasStaticTemplateStubs(const NvccCommandLine& line);

}  // namespace cudamem::tools
