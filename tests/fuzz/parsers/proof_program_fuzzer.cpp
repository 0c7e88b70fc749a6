#include <array>

#include "fuzzer.h"
#include "proof/proof.h"

using namespace cudamem;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  std::array<uint32_t, 12> sizesBytes{};
  sizesBytes.fill(sizeof(int64_t));
  auto proof = proof::LaunchProof::parse({data, size}, sizesBytes);
  if (!proof) return 0;
  for (const int64_t scalar : {int64_t{24}, int64_t{-1}, int64_t{INT32_MAX}, INT64_MIN}) {
    std::array<const void*, sizesBytes.size()> params{};
    params.fill(&scalar);
    const proof::Outcome& outcome = proof->evaluate(
        {.grid = {1000, 3, 1}, .block = {32, 4, 2}, .dynamicSharedBytes = 4096}, params.data());
    test::require(outcome.holds || outcome.roots.empty(), "a failed proof claims nothing");
  }
  return 0;
}
