// Finds the shared or local variable that a pointer loaded from memory points into.
#pragma once

#include <cstdint>

#include "abi/checks.h"
#include "abi/records.h"
#include "abi/table.h"
#include "device/table_lookup.h"

namespace cudamem::device {

template <class Visit>
inline void forEachVariable(uint64_t innermost, Visit visit) {
  for (uint64_t scope = innermost; scope != 0; scope = at<abi::ScopeHeader>(scope)->outer) {
    const auto* variables = at<abi::NamedBounds>(scope + sizeof(abi::ScopeHeader));
    for (uint64_t index = 0; index < at<abi::ScopeHeader>(scope)->count; ++index) {
      visit(variables[index]);
    }
  }
}

// Variables have no gaps between them, so a root at a seam gets the bounds of both sides.
inline abi::NamedBounds findVariable(uint64_t innermost, uint64_t root) {
  abi::NamedBounds found{abi::kAnyAddress.base, abi::kAnyAddress.size, 0};
  uint64_t below = root;
  uint64_t above = 0;
  forEachVariable(innermost, [&](const abi::NamedBounds& variable) {
    const uint64_t offset = root - variable.base;
    if (offset < variable.size || (offset == variable.size && found.variable == 0))
      found = variable;
    if (offset == variable.size && variable.base < below) below = variable.base;
    const uint64_t end = variable.base + variable.size;
    if (variable.base - root - 1 < abi::kNearBytes && end > above) above = end;
  });
  if (found.variable == 0 || found.size == 0)
    return {abi::kAnyAddress.base, abi::kAnyAddress.size, 0};
  const uint64_t begin = root == found.base ? below : found.base;
  const uint64_t end = root != found.base && above != 0 ? above : found.base + found.size;
  return {begin, end - begin, found.variable};
}

}  // namespace cudamem::device
