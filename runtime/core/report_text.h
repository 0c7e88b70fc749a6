// The report that a person reads.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "core/finding.h"

namespace cudamem::core {

enum class Colour : uint8_t { Off, On };

// On for a terminal, unless NO_COLOR is set or TERM is dumb.
Colour colourFor(int descriptor);

// Whole lines, safe for a terminal. Quotes the faulty line if its file can be read.
std::string renderFinding(const Finding& finding, Colour colour);

// "cudamem: <text>\n", with further lines indented.
std::string renderNotice(std::string_view text, Colour colour);

// "demo.cu:17": relative if the file is below the working directory.
std::string fileAndLine(const Frame& frame);

}  // namespace cudamem::core
