#include <stdexcept>

#include "fuzzer.h"
#include "report/suppressions.h"

using namespace cudamem;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view text = test::asText(data, size);
  test::require(core::matchesPattern("^*$", text), "a star matches anything");
  core::Suppressions suppressions;
  try {
    suppressions.add(text);
  } catch (const std::runtime_error& error) {
    test::require(*error.what() != '\0', "a refusal says why");
    return 0;
  }
  // Matching a rule against its own text tries many places for each star.
  core::Finding finding;
  finding.kernel = text;
  finding.stack.push_back({.file = std::string(text), .line = 7});
  static_cast<void>(suppressions.match(finding));
  return 0;
}
