#include "nvcc/linkable_ptx.h"

namespace cudamem::tools {

std::string limitDeviceFunctions(std::string_view ptx) {
  if (ptx.find("local_maxnreg") != std::string_view::npos) return std::string(ptx);
  std::string result;
  bool isInHeading = false;
  while (!ptx.empty()) {
    const size_t end = ptx.find('\n');
    const std::string_view line = ptx.substr(0, end == std::string_view::npos ? end : end + 1);
    ptx.remove_prefix(line.size());
    if (line.starts_with(".func") || line.starts_with(".visible .func") ||
        line.starts_with(".weak .func")) {
      isInHeading = true;
    }
    if (isInHeading && line.starts_with('{')) result += ".local_maxnreg 32\n";
    if (line.starts_with('{') || line.substr(0, line.find("//")).find(';') != std::string::npos) {
      isInHeading = false;
    }
    result += line;
  }
  return result;
}

}  // namespace cudamem::tools
