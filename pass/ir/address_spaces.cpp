#include "ir/address_spaces.h"

namespace cudamem::pass {

abi::Space spaceOf(unsigned addressSpace) {
  switch (addressSpace) {
    case kGlobalSpace:
      return abi::Space::Global;
    case kSharedSpace:
      return abi::Space::Shared;
    case kConstantSpace:
      return abi::Space::Constant;
    case kLocalSpace:
      return abi::Space::Local;
    default:
      return abi::Space::Unknown;
  }
}

unsigned addressSpaceOf(abi::Space space) {
  for (const unsigned candidate : {kGlobalSpace, kSharedSpace, kConstantSpace, kLocalSpace}) {
    if (spaceOf(candidate) == space) return candidate;
  }
  return kGenericSpace;
}

}  // namespace cudamem::pass
