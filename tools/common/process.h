// Running other programs, never through a shell. A program that cannot start throws Error.
#pragma once

#include <map>
#include <string>

#include "common/words.h"

namespace cudamem::tools {

struct Command {
  Words words;                                     // The program, looked up on PATH, comes first.
  std::map<std::string, std::string> environment;  // Laid over this process's own.
};

// How a program ended.
struct Ending {
  int status = 0;  // As a shell gives it: 128 + signal after a signal.
  int signal = 0;

  bool succeeded() const { return status == 0; }
};

struct Captured {
  Ending ending;
  std::string output;  // Standard output and standard error, interleaved.
};

// Waits for the command, and passes on to it the signals that ask this process to end.
Ending run(const Command& command);
Captured capture(const Command& command);

[[noreturn]] void replaceProcess(const Words& words);

// Dies of the signal that ended a child, as make and shells expect of a wrapper. Otherwise returns
// the child's status.
int endLike(const Ending& ending);

}  // namespace cudamem::tools
