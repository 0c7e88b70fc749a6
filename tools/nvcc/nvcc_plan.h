// Splits an nvcc command line into steps: clang compiles the checked sources, and the real nvcc
// does all the rest, device linking included.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "driver/toolchain.h"
#include "nvcc/command_line.h"
#include "nvcc/gpu_targets.h"

namespace cudamem::tools {

// What the plan needs to know of the machine.
struct NvccSurroundings {
  Prefix prefix;
  Toolkit toolkit;
  Path clang;
  Path gccHeaders;
  Path scratch;
  Path workingFolder;
  Words uncheckedPatterns;
  KeywordResolver resolveArchitectures;
};

struct Step {
  // If there is a checked source, these are arguments for the clang++ driver; else a whole command.
  Words words;
  std::string checkedSource;
  bool hasStaticTemplateStubs = false;
  Path ptxForUser;  // The output, if it is what -ptx asked for.
};

struct NvccPlan {
  std::vector<Step> steps;
  std::set<std::string> warnings;
};

// Touches no file. Throws Error for a command line that cannot be honoured.
NvccPlan planNvcc(const NvccCommandLine& line, const NvccSurroundings& surroundings);

// The patterns in a --cudamem-unchecked list: one a line, without stray spaces. A comment starts
// with a # that begins a word.
Words parseUncheckedList(std::string_view text);

}  // namespace cudamem::tools
