#include "fuzzer.h"
#include "support/options.h"

using namespace cudamem;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view text = test::asText(data, size);
  test::require(core::parseOptions(core::formatOption("log", text)).log == text,
                "any value survives being quoted");
  try {
    core::parseOptions(test::withoutFolders(text));
  } catch (const core::OptionError& error) {
    test::require(*error.what() != '\0', "a refusal says why");
  }
  return 0;
}
