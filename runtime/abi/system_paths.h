// Tells system and toolkit headers by their paths, for where no compiler has listed its folders.
#pragma once

#include <string_view>

namespace cudamem::abi {

constexpr bool looksLikeSystemFile(std::string_view path) {
  const auto has = [&](std::string_view part) { return path.find(part) != std::string_view::npos; };
  return path.starts_with("/usr/include/") || path.starts_with("/usr/lib/") ||
         has("/include/c++/") || has("/include/cccl/") || has("-linux/include/") ||
         (path.starts_with("/usr/local/cuda") && has("/include/")) ||
         has("/site-packages/triton/") || has("/site-packages/nvidia/") || has("/torch/include/") ||
         has("/cupy/_core/include/") || has("/numba/cuda/") || has("/torch/_inductor/") ||
         path.ends_with("/cudamem.h");
}

// For host code. A kernel in an installed package is still the place of its own fault.
constexpr bool looksLikeInstalledPython(std::string_view path) {
  const auto has = [&](std::string_view part) { return path.find(part) != std::string_view::npos; };
  return has("/site-packages/") || has("/dist-packages/") || has("/lib/python3") ||
         has("/lib64/python3") || has("/lib/cudamem/python/");
}

}  // namespace cudamem::abi
