// The report that a person reads.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "report/finding.h"

namespace cudamem::core {

enum class Colour : uint8_t { Off, On };

// On for a terminal, unless NO_COLOR is set or TERM is dumb.
Colour colourFor(int descriptor);

// Whole lines, safe for a terminal. Quotes the faulty line if its file can be read.
std::string renderFinding(const Finding& finding, Colour colour);

// The lines on one of the finding's `others`, not indented.
std::string renderSighting(const Finding& finding, const Sighting& sighting);

// The frame's column counts bytes. This counts characters, if the file can be read.
uint32_t columnInCharacters(const Frame& frame);

// "cudamem: <text>\n", with further lines indented.
std::string renderNotice(std::string_view text, Colour colour);

// "demo.cu:17": relative if the file is below the working directory.
std::string fileAndLine(const Frame& frame);

}  // namespace cudamem::core
