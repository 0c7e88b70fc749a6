// Reads a clang command line.
#pragma once

#include <string>

#include "common/words.h"

namespace cudamem::tools {

enum class DebugInfo { None, Lines, Full };

struct Invocation {
  Words words;  // For the real clang: all but our own flags.

  bool sanitize = false;
  bool hasOwnFlag = false;  // -fsanitize-cudamem or its negation.
  bool compiles = false;
  bool compilesCuda = false;
  bool links = false;  // Makes a program or a shared library.
  bool linksStatically = false;
  bool namesCudart = false;
  bool relocatableDeviceCode = false;
  bool standsInForNvcc = false;         // Set by cudamem-nvcc, and by no flag.
  bool hasStaticTemplateStubs = false;  // Likewise.
  DebugInfo hostDebugInfo = DebugInfo::None;
  DebugInfo deviceDebugInfo = DebugInfo::None;
  std::string registerLimit;          // The value of ptxas's --maxrregcount.
  std::string functionRegisterLimit;  // And of its --device-function-maxrregcount.
  std::string toolkit;                // From --cuda-path.
  Words architectures;
  Words systemFolders;
};

// Replaces each @FILE with the words in FILE. As in clang, one that names no file stays as it is.
// Throws Error for a file that includes itself.
Words expandResponseFiles(const Words& words);

// Throws Error if the last flag lacks its value.
Invocation parseArguments(const Words& words);

}  // namespace cudamem::tools
