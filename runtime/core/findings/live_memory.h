// What the program has allocated and not freed, by the place that allocated it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/findings/findings.h"
#include "core/memory/address_space.h"

namespace cudamem::core {

// One finding for each place. Memory that unchecked code allocated is left out.
void reportLeaks(AddressSpace& memory, Findings& findings);

// Notes on the request, if its size is known, and on the places that hold the most.
std::vector<std::string> explainOutOfMemory(AddressSpace& memory, Findings& findings,
                                            uint64_t askedBytes);

}  // namespace cudamem::core
