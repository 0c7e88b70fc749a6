// Reads the small files that users write by hand: options and suppressions.
#pragma once

#include <functional>
#include <stdexcept>
#include <string>
#include <string_view>

namespace cudamem::core {

class TextFileError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Visits each line that is neither blank nor a # comment, without the spaces around it, a CR or a
// byte order mark. Throws TextFileError if the file cannot be read, or if `visit` throws a
// std::runtime_error; the text then starts with "path:line: ".
void forEachLineOf(const std::string& path, const std::function<void(std::string_view)>& visit);

// Throws TextFileError if a file that begins like this is not in UTF-8 or another one-byte code.
void requireNarrowText(const std::string& path, std::string_view start);

}  // namespace cudamem::core
