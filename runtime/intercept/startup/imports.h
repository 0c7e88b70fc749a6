// Redirects the calls that loaded objects make to a function of another library.
#pragma once

#include <span>
#include <string>

namespace cudamem::intercept {

struct Redirection {
  std::string name;
  const void* original;
  const void* replacement;
};

// For every object that is loaded now, except the sanitizer's own. Unlike a definition of the same
// name, this works when we come in through dlopen.
void redirectImports(std::span<const Redirection> redirections);

}  // namespace cudamem::intercept
