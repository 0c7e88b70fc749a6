// Small pieces of wording that reports and error messages share.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace cudamem::core {

// Safe to send to a terminal: control characters and bytes that are not UTF-8 become \xNN.
std::string printable(std::string_view text);

// The same, but line breaks stay, and are followed by `indent`.
std::string printableLines(std::string_view text, std::string_view indent);

// "1 byte", "2 bytes", "3 launches".
std::string counted(uint64_t count, std::string_view noun);

// Without the white space at either end.
std::string_view trimmed(std::string_view text);

// The candidate that the fewest edits turn `word` into. There must be at least one.
std::string_view nearest(std::string_view word, std::span<const std::string_view> candidates);

}  // namespace cudamem::core
