// What the `main` of every command-line tool shares.
#pragma once

#include <stdexcept>
#include <string_view>

#include "common/words.h"

namespace cudamem::tools {

// A problem that the user can mend. The message names it and the remedy.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

std::string_view version();

// Calls `body` with the arguments after the program's name. Prints what it throws under `name`,
// and then returns `failureStatus`.
int runTool(std::string_view name, int argc, char** argv, int (*body)(const Words&),
            int failureStatus = 1);

// Empty if the variable is not set.
std::string environmentValue(const char* name);

}  // namespace cudamem::tools
