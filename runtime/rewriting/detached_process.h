// Runs a program without making it this process's child, which `wait` and SIGCHLD would show.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "support/function_ref.h"

namespace cudamem::core {

// Its standard output, or nothing if it cannot start or is killed for want of time. It gets no
// environment and no other file. `whileWaiting` is told of each second that passes.
std::optional<std::string> outputOfDetached(const std::vector<std::string>& words,
                                            std::chrono::seconds limit,
                                            FunctionRef<void(std::chrono::seconds)> whileWaiting);

}  // namespace cudamem::core
