// NVPTX's address spaces.
#pragma once

#include "abi/records.h"

namespace cudamem::pass {

enum AddressSpace : unsigned {
  kGenericSpace = 0,
  kGlobalSpace = 1,
  kSharedSpace = 3,
  kConstantSpace = 4,
  kLocalSpace = 5,
  kClusterSpace = 7,
  kParameterSpace = 101,
};

// On a variable in the global space that stands for another module's __constant__ one.
inline constexpr char kConstantAttribute[] = "cudamem-constant";

abi::Space spaceOf(unsigned addressSpace);
unsigned addressSpaceOf(abi::Space space);

}  // namespace cudamem::pass
