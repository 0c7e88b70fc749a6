#include "common/tool.h"

#include <cstdlib>
#include <iostream>

namespace cudamem::tools {

std::string_view version() { return CUDAMEM_VERSION; }

int runTool(std::string_view name, int argc, char** argv, int (*body)(const Words&),
            int failureStatus) {
  try {
    return body(Words(argv + 1, argv + argc));
  } catch (const std::exception& error) {
    std::cerr << name << ": error: " << error.what() << '\n';
    return failureStatus;
  }
}

std::string environmentValue(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace cudamem::tools
