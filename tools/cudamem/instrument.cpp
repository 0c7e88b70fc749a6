// cudamem instrument: rewrites a PTX file as `run` would.

#include "common/process.h"
#include "common/tool.h"
#include "cudamem/commands.h"
#include "driver/toolchain.h"

namespace cudamem::tools {

int instrumentCommand(const Words& words) {
  auto [options, files] = parseCommandArguments(words, {"-o"}, Operands::MixWithOptions);
  if (files.size() != 1 || !options.contains("-o"))
    throw Error("instrument needs one PTX file: cudamem instrument FILE -o OUT");
  const Path rewriter = ownPrefix().rewriter();
  requireOwnFile(rewriter);
  const Captured done = capture({.words = {rewriter, "checked", files[0], options["-o"]}});
  for (const std::string& line : split(done.output, '\n')) {
    if (!line.empty())
      printNotice(done.ending.succeeded() ? line : "error: " + files[0] + ": " + line);
  }
  return done.ending.status;
}

}  // namespace cudamem::tools
