// What is said about a whole run, at its end.
#pragma once

#include "core/process.h"

namespace cudamem::core {

// Prints the statistics if they are asked for, then the count of findings, and appends to the
// `summary` file.
void publishTotals(Process& process);

}  // namespace cudamem::core
