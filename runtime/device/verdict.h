// Decides whether an access is faulty. Plain C++, so that the host's tests can run it.
#pragma once

#include <cstdint>

#include "abi/checks.h"
#include "abi/records.h"
#include "abi/table.h"
#include "device/table_lookup.h"

namespace cudamem::device {

struct Request {
  uint64_t address;
  uint64_t sizeBytes;
  abi::AccessTraits traits;
};

struct Verdict {
  bool isFaulty = false;
  abi::Fault fault = abi::Fault::OutOfBounds;
  abi::Entry buffer{0, 0};  // What the access was judged against; a base of zero if nothing.
};

// No device memory lies this low, so a null root that reaches no further is no integer in disguise.
inline constexpr uint64_t kNullReachBytes = uint64_t{1} << 40;
inline constexpr unsigned kAddressBits = 57;

inline bool fits(const Request& request, uint64_t base, uint64_t sizeBytes) {
  const uint64_t offset = request.address - base;
  if (request.traits.has(abi::kEnclosingWord)) {
    return sizeBytes != 0 && (offset < sizeBytes || base - request.address < request.sizeBytes);
  }
  return offset < sizeBytes && request.sizeBytes <= sizeBytes - offset;
}

// What the two have in common. If the table must judge the whole, or the part lies outside it, the
// whole's own bounds make the better report.
inline abi::NamedBounds narrow(abi::NamedBounds whole, abi::NamedBounds part) {
  const uint64_t begin = part.base > whole.base ? part.base : whole.base;
  const uint64_t skipped = begin - whole.base;
  const uint64_t cut = begin - part.base;
  if (whole.size != 0 && part.size == 0) {
    return {abi::rootBounds(part.base, abi::RootState::Empty).base, 0, part.variable};
  }
  if (skipped >= whole.size || cut >= part.size) return whole;
  const uint64_t room = whole.size - skipped;
  return {begin, part.size - cut < room ? part.size - cut : room, part.variable};
}

inline bool isAligned(const Request& request) {
  return (request.address & (request.traits.alignment() - 1)) == 0;
}

inline Verdict judgeAgainst(const Request& request, abi::Entry buffer) {
  if ((buffer.flags() & abi::kFreed) != 0) return {true, abi::Fault::UseAfterFree, buffer};
  if ((buffer.flags() & abi::kForeign) != 0) return {true, abi::Fault::InvalidAddress, buffer};
  if (!fits(request, buffer.base, buffer.size())) return {true, abi::Fault::OutOfBounds, buffer};
  if ((buffer.flags() & abi::kReadOnly) != 0 && request.traits.kind() != abi::AccessKind::Read) {
    return {true, abi::Fault::ConstantWrite, buffer};
  }
  return {false, {}, buffer};
}

// For an access that lies in the allocation. One that is longer than a row is meant for several.
inline Verdict judgeAgainstRows(const Request& request, const abi::Layout& layout,
                                abi::Entry buffer) {
  if (layout.pitchBytes == 0 || request.sizeBytes > layout.widthBytes) return {false, {}, buffer};
  constexpr uint32_t kUnit = abi::Layout::kPitchUnitBytes;
  const uint32_t row =
      static_cast<uint32_t>((request.address - layout.base) / kUnit) / (layout.pitchBytes / kUnit);
  const uint64_t base = layout.base + uint64_t{row} * layout.pitchBytes;
  if (fits(request, base, layout.widthBytes)) return {false, {}, buffer};
  return {true, abi::Fault::OutOfBounds, abi::makeEntry(base, layout.widthBytes, 0)};
}

// For a root that is in no buffer. Gives no buffer if the address is in none either.
inline Verdict judgeByAddress(const Neighbours& around, const Request& request,
                              LaunchNumber launch) {
  const abi::Entry former = formerAt(around, request.address, launch);
  if (fits(request, former.base, former.size())) return {false, {}, former};
  const abi::Entry here = around.entry(-1);
  if (here.base == 0) return {};
  if (request.address >= here.end()) {
    const bool inGap =
        (here.flags() & abi::kHasGap) != 0 && request.address - here.end() < abi::kGapBytes;
    return inGap ? judgeAgainst(request, here) : Verdict{};
  }
  const abi::Entry next = around.entry(0);
  const bool runsOn = isLive(here) && isLive(next) && next.base == here.end();
  return runsOn ? Verdict{false, {}, here} : judgeAgainst(request, here);
}

// Whether a pointer into one entry may reach the other: mappings in a reservation are one buffer.
inline bool shareReservation(abi::Entry from, abi::Entry to) {
  const uint16_t both = from.flags() & to.flags();
  return (both & abi::kSparse) != 0 || ((both & abi::kMapping) != 0 && from.base == to.base);
}

// What to call an access to an address that is in no known buffer.
inline abi::Fault classifyUnknown(const abi::State& state, uint64_t address, abi::Bounds root) {
  const uint64_t rootAddress = root.base & abi::kAddressMask;
  const bool nearNull = address + kNullReachBytes < 2 * kNullReachBytes;
  if (address < abi::kNullPageBytes || (rootAddress < abi::kNullPageBytes && nearNull)) {
    return abi::Fault::NullPointer;
  }
  bool isInvalid = abi::stateOf(root) == abi::RootState::NotDevice ||
                   (state.flags & abi::kUnknownIsInvalid) != 0 || address >> kAddressBits != 0;
  for (const abi::AddressRange& range : state.hostOnly) {
    isInvalid |= address >= range.begin && address < range.end;
  }
  return isInvalid ? abi::Fault::InvalidAddress : abi::Fault::Suspect;
}

}  // namespace cudamem::device
