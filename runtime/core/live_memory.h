// What the program has allocated and not freed, by the place that allocated it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/process.h"

namespace cudamem::core {

// One finding for each place. Memory that unchecked code allocated is left out.
void reportLeaks(Process& process);

// Notes on the request, if its size is known, and on the places that hold the most.
std::vector<std::string> explainOutOfMemory(Process& process, uint64_t askedBytes);

}  // namespace cudamem::core
