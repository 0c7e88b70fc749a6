// The subcommands of `cudamem`. Each takes the words after its name and returns the exit status.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "common/words.h"

namespace cudamem::tools {

inline constexpr int kFindingStatus = 66;
inline constexpr int kNothingCheckedStatus = 67;
inline constexpr int kBadLogStatus = 65;

int runCommand(const Words& words);
int instrumentCommand(const Words& words);
int reportCommand(const Words& words);
int doctorCommand(const Words& words);

struct CommandArguments {
  std::map<std::string, std::string> options;
  Words operands;
};

enum class Operands { MixWithOptions, EndTheOptions };

// Each of `names` takes a value, as `--name VALUE` or `--name=VALUE`, and `switches` take none.
// Throws Error for any other option before a `--`.
CommandArguments parseCommandArguments(const Words& words, const Words& names, Operands operands,
                                       const Words& switches = {});

// "cudamem: <text>" on standard error.
void printNotice(std::string_view text);

}  // namespace cudamem::tools
