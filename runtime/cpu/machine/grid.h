// Runs a launch, with its blocks spread over the cores.
#pragma once

#include "cpu/machine/grid_launch.h"

namespace cudamem::cpu {

// Returns when all blocks have ended, or the machine has a fault. The caller must be a worker.
// Blocks start in order, so one may wait for those before it.
void runGrid(const GridLaunch& launch);

}  // namespace cudamem::cpu
