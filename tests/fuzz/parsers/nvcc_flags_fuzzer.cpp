#include "common/tool.h"
#include "fuzzer.h"
#include "nvcc/nvcc_plan.h"

using namespace cudamem;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string text = test::withoutFolders(test::asText(data, size));
  const tools::Words words = tools::splitQuoted(text);
  test::require(tools::splitQuoted(tools::joinQuoted(words)) == words, "words survive quoting");

  tools::NvccSurroundings surroundings;
  surroundings.uncheckedPatterns = tools::parseUncheckedList(text);
  surroundings.resolveArchitectures = [](const std::string&) { return tools::Words{"sm_90"}; };
  try {
    tools::planNvcc(tools::NvccCommandLine(words), surroundings);
  } catch (const tools::Error& error) {
    test::require(*error.what() != '\0', "a refusal says why");
  }
  return 0;
}
