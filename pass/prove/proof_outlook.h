// Guesses which accesses a launch will be able to prove. One that then fails costs the whole launch
// its fast kernel, so the guess is wary. No guess can make a proof unsound.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "proof/program.h"

namespace cudamem::pass {

// One answer per access. `maxThreads` is the kernel's launch bound.
std::vector<bool> guessProvable(const proof::Program& program, std::optional<uint32_t> maxThreads);

}  // namespace cudamem::pass
