// Redirects the calls that loaded objects make to a function of another library.
#pragma once

#include <string_view>

namespace cudamem::intercept {

// For every object that is loaded now, except the sanitizer's own. Unlike a definition of the same
// name, this works when we come in through dlopen.
void redirectImports(std::string_view name, const void* original, const void* replacement);

}  // namespace cudamem::intercept
