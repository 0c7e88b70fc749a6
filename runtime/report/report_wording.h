// Puts a finding's facts into words. The text report and the JSON `message` both use them.
#pragma once

#include <string>
#include <string_view>

#include "report/finding.h"

namespace cudamem::core {

// "a freed 64-byte buffer"
std::string bufferOf(Kind kind, const AllocationInfo& buffer);

// "out-of-bounds write of 4 bytes in global memory", "invalid-launch: the grid is empty".
std::string headlineOf(const Finding& finding);

// "0 bytes past the end of a 4000-byte buffer: element 1000 of 1000". Empty without an address.
std::string positionOf(const Finding& finding);

// The finding's own message, or else a sentence made of the two above.
std::string messageOf(const Finding& finding);

// "ns::fill<int>" for "void ns::fill<int>(int*, int)". Long template arguments become "...".
std::string shortName(std::string_view demangled);

}  // namespace cudamem::core
