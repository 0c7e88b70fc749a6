// A finding as a line of the JSON log, and back.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

#include "report/finding.h"

namespace cudamem::core {

// Ends in countTail(finding.count). Bytes that are not UTF-8 become U+FFFD, and a
// file with such a name also gets `file_bytes`.
std::string toJsonLine(const Finding& finding);

// The end of a line: the count, padded to one length so that a later one can overwrite it, the
// closing brace and the line break.
std::string countTail(uint64_t count);

class JsonError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Ignores fields that it does not know. Throws JsonError if the line is no finding of version 1.
Finding fromJsonLine(std::string_view line);

}  // namespace cudamem::core
