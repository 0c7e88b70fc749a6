#include "fuzzer.h"
#include "rewriting/fatbin.h"

using namespace cudamem;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  constexpr uint64_t kQuickBytes = uint64_t{1} << 20;
  const std::string_view image = test::asText(data, size);
  for (const core::ImageEntry& entry : core::entriesOf(image)) {
    test::require(entry.bytes.begin() >= image.begin() && entry.bytes.end() <= image.end(),
                  "an entry lies inside its image");
    if (entry.unpackedBytes > kQuickBytes && entry.unpackedBytes <= core::kMaxPtxBytes) continue;
    test::require(core::unpack(entry).value_or("").size() <= entry.unpackedBytes,
                  "an entry is no longer than it says");
  }
  return 0;
}
