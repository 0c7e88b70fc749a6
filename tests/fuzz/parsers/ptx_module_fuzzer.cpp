#include "fuzzer.h"
#include "lift/lifter.h"

using namespace cudamem;

// The lifter itself stops the process if it has made IR that is not valid.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    const ptx::Program source({ptx::readModule(test::asText(data, size), "input")},
                              ptx::Program::Extent::Whole);
    llvm::LLVMContext context;
    for (const auto& [kernel, reason] : pass::lift(source, "", context).unlifted)
      test::require(!reason.empty(), "a kernel that is left out has a reason");
  } catch (const std::runtime_error& error) {
    test::require(*error.what() != '\0', "a refusal has a reason");
  }
  return 0;
}
