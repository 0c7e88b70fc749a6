// clang++ with one more flag, -fsanitize-cudamem.

#include <iostream>

#include "common/tool.h"
#include "driver/arguments.h"
#include "driver/compile.h"
#include "driver/toolchain.h"

namespace cudamem::tools {
namespace {

constexpr char kHelp[] = R"(
CUDAMEM OPTIONS:
  -fsanitize-cudamem      Check the memory accesses of CUDA kernels. Give it when linking too.
  -fno-sanitize-cudamem   Undo an earlier -fsanitize-cudamem.
  The variable CUDAMEM_CLANG names the real clang++; CUDA_PATH or --cuda-path, the toolkit.
)";

Words clangWith(const Words& arguments) {
  Words words = {findClang()};
  append(words, arguments);
  return words;
}

int drive(const Words& arguments) {
  const Invocation invocation = parseArguments(expandResponseFiles(arguments));
  const bool wantsHelp = invocation.words == Words{"--help"};
  if (wantsHelp || invocation.words == Words{"--version"}) {
    // Build systems read the first line, so clang's text comes first.
    const Ending ending = run({.words = clangWith(invocation.words)});
    if (wantsHelp) {
      std::cout << kHelp;
    } else {
      std::cout << "cudamem " << version() << '\n';
    }
    return endLike(ending);
  }
  if (invocation.sanitize) return endLike(runCheckedBuild(invocation));
  replaceProcess(clangWith(invocation.hasOwnFlag ? invocation.words : arguments));
}

}  // namespace
}  // namespace cudamem::tools

int main(int argc, char** argv) {
  return cudamem::tools::runTool("cudamem-clang++", argc, argv, cudamem::tools::drive);
}
