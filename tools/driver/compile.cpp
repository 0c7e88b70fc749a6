#include "driver/compile.h"

#include "driver/plan.h"
#include "driver/toolchain.h"

namespace cudamem::tools {
namespace {

// Well under the kernel's limit, which the environment shares.
constexpr size_t kMaxCommandBytes = 64 << 10;

// The user's response files have been expanded, so the words may no longer fit a command line.
void moveLongArgumentsToFile(Words& words, const Path& file) {
  const std::string text = joinQuoted(Words(words.begin() + 1, words.end()));
  if (text.size() <= kMaxCommandBytes) return;
  writeText(file, text);
  words = {words.front(), "@" + file.string()};
}

}  // namespace

Ending runCheckedBuild(const Invocation& invocation) {
  const Toolchain toolchain = findToolchain(invocation.toolkit);
  if (invocation.compiles) {
    requireMatchingVersion(toolchain.clang);
    requireOwnFile(toolchain.prefix.plugin());
    if (toolchain.toolkit) requireMatchingVersion(*toolchain.toolkit);
  }
  if (invocation.links) requireOwnFile(toolchain.prefix.runtime());

  const ScratchFolder scratch;
  const Path ptxasOptions = scratch.path() / "ptxas-options";
  writeText(ptxasOptions, "--cloning=no\n");
  Command command = planCheckedBuild(invocation, toolchain, ptxasOptions);
  command.environment["CUDAMEM_IR_DIR"] = scratch.path();
  moveLongArgumentsToFile(command.words, scratch.path() / "arguments");
  return run(command);
}

}  // namespace cudamem::tools
