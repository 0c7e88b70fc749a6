// What each fuzzer defines, and how it fails.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <string_view>

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size);

namespace cudamem::test {

inline std::string_view asText(const uint8_t* data, size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

// For text that may name a file to read: it can then be only one in the working folder.
inline std::string withoutFolders(std::string_view text) {
  std::string result(text);
  std::ranges::replace_if(result, [](char c) { return c == '/' || c == '\0'; }, '_');
  return result;
}

inline void require(bool holds, const char* property) {
  if (holds) return;
  std::fprintf(stderr, "broken: %s\n", property);
  std::abort();
}

}  // namespace cudamem::test
