// The clang flags that the driver must understand. All others pass through unread.
#pragma once

#include <string_view>

namespace cudamem::tools {

enum class FlagForm {
  Bare,              // -c
  Joined,            // --cuda-path=DIR
  Separate,          // -Xlinker WORD
  JoinedOrSeparate,  // -oFILE, -o FILE
};

enum class FlagRole {
  None,  // Listed only so that its value is not taken for a flag or an input.
  Enable,
  Disable,
  StopsBeforeLink,
  StaticLink,
  LinkerInput,
  Language,
  Architecture,
  Toolkit,
  Relocatable,
  NotRelocatable,
  SystemFolder,
  FullDebugInfo,
  LineInfo,
  NoDebugInfo,
  ForHost,
  ForDevice,
  ForPtxas,
};

struct ClangFlag {
  std::string_view name;
  FlagForm form;
  FlagRole role = FlagRole::None;
};

// The row with the longest name that fits `word`, or null.
const ClangFlag* findClangFlag(std::string_view word);

}  // namespace cudamem::tools
