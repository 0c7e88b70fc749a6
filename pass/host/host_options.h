// All that the host pass is told besides its module.
#pragma once

#include <string>

#include "ir/source_frames.h"

namespace cudamem::pass {

struct HostOptions {
  std::string scratchFolder;  // Shared with the device compiles of the same source, or empty.
  SystemFolders systemFolders;
  std::string deviceIrFile;  // Takes the place of those compiles: for testing the lifter.
};

}  // namespace cudamem::pass
