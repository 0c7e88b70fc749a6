// All that the device pass is told besides its module.
#pragma once

#include <cstdint>
#include <string>

#include "ir/source_frames.h"

namespace cudamem::pass {

enum class Effort : uint8_t { Unoptimised, Optimised };

struct DeviceOptions {
  Effort effort = Effort::Optimised;
  bool isWholeProgram = false;  // No other module's code can call this one's.
  // Without, every access is tested where it happens: for finding a fault in a proof.
  bool useProofs = true;
  bool boundsMembers = true;           // See marks/member_arrays.h.
  unsigned registerLimit = 0;          // What --maxrregcount tells ptxas, or zero.
  unsigned functionRegisterLimit = 0;  // Likewise --device-function-maxrregcount.
  std::string ptxas;                   // The program that counts registers, if there is one.
  unsigned plainRegisters = 0;  // What the only kernel takes without checks, if that is known.
  SystemFolders systemFolders;

  [[nodiscard]] bool isOptimised() const { return effort == Effort::Optimised; }
};

}  // namespace cudamem::pass
