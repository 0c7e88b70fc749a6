// Command lines as lists of words.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace cudamem::tools {

using Words = std::vector<std::string>;

void append(Words& words, const Words& more);
bool contains(const Words& words, std::string_view word);

// Leaves out empty pieces.
Words split(std::string_view text, char separator);
std::string join(const Words& words, std::string_view separator);

// Splits at white space, minding quotes and backslashes, as GCC and clang read a response file.
Words splitQuoted(std::string_view text);

// The inverse of splitQuoted. A POSIX shell reads the result as the same words.
std::string joinQuoted(const Words& words);

}  // namespace cudamem::tools
