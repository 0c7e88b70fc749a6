// What is said about a whole run, at its end.
#pragma once

#include "core/kernels/launch_log.h"
#include "report/reporter.h"

namespace cudamem::core {

struct Sight {
  bool seesEveryLaunch;
  bool seesTensors;
};

// Prints the statistics if they are asked for, then the count of findings, and appends to the
// `summary` file.
void publishTotals(const Options& options, Sight sight, const LaunchLog& log, Reporter& reporter);

}  // namespace cudamem::core
