// Finds the shared or local variable that a pointer loaded from memory points into, and knows which
// have ended.
#pragma once

#include <cstdint>

#include "abi/checks.h"
#include "abi/records.h"
#include "abi/table.h"
#include "device/on_chip.h"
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

inline abi::NamedBounds asEnded(abi::NamedBounds variable) {
  return {packBounds({variable.base, variable.size}, abi::RootState::Ended).base, 0,
          variable.variable};
}

// `bounds`, which have ended if they lie within `variable`.
inline abi::NamedBounds expire(abi::NamedBounds bounds, abi::Bounds variable) {
  const uint64_t offset = bounds.base - variable.base;
  const bool isWithin = offset < variable.size && bounds.size - 1 < variable.size - offset;
  return isWithin ? asEnded(bounds) : bounds;
}

// The least span that holds both. It keeps a name only if they are the same.
inline abi::NamedBounds spanOf(abi::NamedBounds one, abi::NamedBounds other) {
  if (one.size == 0 || other.size == 0) return one.size == 0 ? other : one;
  const uint64_t begin = one.base < other.base ? one.base : other.base;
  const uint64_t oneEnd = one.base + one.size;
  const uint64_t otherEnd = other.base + other.size;
  const bool isSame = one.base == other.base && one.variable == other.variable;
  return {begin, (oneEnd > otherEnd ? oneEnd : otherEnd) - begin, isSame ? one.variable : 0};
}

// For a function that returns.
template <class IsLocal>
inline void leaveScope(uint64_t scope, IsLocal isLocal) {
  const abi::ScopeHeader& header = *at<abi::ScopeHeader>(scope);
  if (header.outer == 0) return;
  abi::NamedBounds ended = spanOf(at<abi::ScopeHeader>(header.outer)->ended, header.ended);
#pragma unroll 1
  for (uint64_t index = 0; index < header.count; ++index) {
    abi::NamedBounds variable = at<abi::NamedBounds>(scope + sizeof(abi::ScopeHeader))[index];
    variable.size &= ~abi::kOutOfScope;
    if (isLocal(variable.base)) ended = spanOf(ended, variable);
  }
  at<abi::ScopeHeader>(header.outer)->ended = ended;
}

// What has ended at the root, or bounds of no size. The frames of callees that have returned count
// only while no listed variable lies among them.
inline abi::NamedBounds findEnded(uint64_t innermost, uint64_t root) {
  abi::NamedBounds frames{0, 0, 0};
  for (uint64_t scope = innermost; scope != 0; scope = at<abi::ScopeHeader>(scope)->outer) {
    const abi::NamedBounds& ended = at<abi::ScopeHeader>(scope)->ended;
    if (frames.size == 0 && root - ended.base < ended.size) frames = ended;
  }
  abi::NamedBounds found = frames;
  bool isListed = false;
  forEachVariable(innermost, [&](const abi::NamedBounds& variable) {
    const uint64_t size = variable.size & ~abi::kOutOfScope;
    if (size != variable.size && root - variable.base < size) {
      found = {variable.base, size, variable.variable};
      isListed = true;
    } else if (!isListed && variable.base < frames.base + frames.size &&
               frames.base < variable.base + size) {
      found.size = 0;
    }
  });
  return found;
}

// Variables have no gaps between them, so a root at a seam gets the bounds of both sides.
inline abi::NamedBounds findVariable(uint64_t innermost, uint64_t root) {
  if (const abi::NamedBounds ended = findEnded(innermost, root); ended.size != 0) {
    return asEnded(ended);
  }
  abi::NamedBounds found{abi::kAnyAddress.base, abi::kAnyAddress.size, 0};
  uint64_t below = root;
  uint64_t above = 0;
  forEachVariable(innermost, [&](abi::NamedBounds variable) {
    variable.size &= ~abi::kOutOfScope;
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
