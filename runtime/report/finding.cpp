#include "report/finding.h"

#include <algorithm>

namespace cudamem::core {
namespace {

constexpr std::array<std::string_view, 3> kAccessNames = {"read", "write", "atomic"};
constexpr std::array<std::string_view, 5> kSpaceNames = {"global", "shared", "local", "constant",
                                                         "unknown"};

// A value read from a corrupt record may be out of range.
template <typename Enum, size_t kCount>
std::string_view nameIn(const std::array<std::string_view, kCount>& names, Enum value) {
  const auto index = static_cast<size_t>(value);
  return index < kCount ? names[index] : "unknown";
}

template <typename Enum, size_t kCount>
std::optional<Enum> valueIn(const std::array<std::string_view, kCount>& names,
                            std::string_view name) {
  const auto* found = std::find(names.begin(), names.end(), name);
  if (found == names.end()) return std::nullopt;
  return static_cast<Enum>(found - names.begin());
}

// A loop allocates and launches anew each time, so addresses, sizes and numbers do not count.
bool hasSamePlaces(const Sighting& one, const Sighting& other) {
  const AllocationInfo a = one.allocation.value_or(AllocationInfo{});
  const AllocationInfo b = other.allocation.value_or(AllocationInfo{});
  return a.allocated == b.allocated && a.freed == b.freed && a.name == b.name &&
         one.launch.value_or(LaunchInfo{}).stack == other.launch.value_or(LaunchInfo{}).stack;
}

}  // namespace

std::string_view nameOf(Kind kind) { return nameIn(kKindNames, kind); }
std::string_view nameOf(abi::AccessKind access) { return nameIn(kAccessNames, access); }
std::string_view nameOf(abi::Space space) { return nameIn(kSpaceNames, space); }

std::optional<Kind> kindNamed(std::string_view name) { return valueIn<Kind>(kKindNames, name); }

std::optional<abi::AccessKind> accessNamed(std::string_view name) {
  return valueIn<abi::AccessKind>(kAccessNames, name);
}

std::optional<abi::Space> spaceNamed(std::string_view name) {
  return valueIn<abi::Space>(kSpaceNames, name);
}

const Frame* userFrame(const Stack& stack) {
  for (const Frame& frame : stack) {
    if (!frame.isSystem) return &frame;
  }
  return stack.empty() ? nullptr : &stack.back();
}

std::string identityOf(const Finding& finding) {
  std::string identity;
  const auto add = [&](std::string_view part) { identity.append(part).push_back('\0'); };
  add(nameOf(finding.kind));
  add(finding.access ? nameOf(*finding.access) : "");
  add(finding.kernel);
  for (const Frame& frame : finding.stack) {
    add(frame.file);
    add(frame.function);
    add(std::to_string(frame.line));
    add(std::to_string(frame.column));
  }
  return identity;
}

bool addSighting(Finding& finding, const Sighting& sighting) {
  const auto isSame = [&](const Sighting& known) { return hasSamePlaces(known, sighting); };
  if (finding.others.size() >= kMostOtherSightings ||
      isSame({finding.allocation, finding.launch}) || std::ranges::any_of(finding.others, isSame)) {
    return false;
  }
  finding.others.push_back(sighting);
  return true;
}

}  // namespace cudamem::core
