#include "fuzzer.h"
#include "report/finding_json.h"

using namespace cudamem;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  core::Finding finding;
  try {
    finding = core::fromJsonLine(test::asText(data, size));
  } catch (const core::JsonError&) {
    return 0;
  }
  const std::string line = core::toJsonLine(finding);
  test::require(line.find('\n') == line.size() - 1, "a finding is one line");
  test::require(core::toJsonLine(core::fromJsonLine(line)) == line, "a written line reads back");
  return 0;
}
