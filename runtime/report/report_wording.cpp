#include "report/report_wording.h"

#include "support/format.h"
#include "support/text.h"

namespace cudamem::core {
namespace {

constexpr size_t kLongestName = 72;
constexpr uint64_t kLargestElementBytes = 16;

std::string accessOf(const Finding& finding) {
  std::string text = finding.kind == Kind::UninitializedRead
                         ? std::string("uninitialized read")
                         : fmt::format("{} {}", nameOf(finding.kind), nameOf(*finding.access));
  if (finding.sizeBytes) text += " of " + counted(*finding.sizeBytes, "byte");
  if (finding.space && *finding.space != abi::Space::Unknown) {
    text += fmt::format(" in {} memory", nameOf(*finding.space));
  }
  return text;
}

// "an 8-byte", "an 11-byte", "a 110-byte".
std::string_view articleFor(uint64_t number) {
  const std::string digits = std::to_string(number);
  const bool elevenOrEighteen =
      digits.size() % 3 == 2 && (digits.starts_with("11") || digits.starts_with("18"));
  return digits.front() == '8' || elevenOrEighteen ? "an" : "a";
}

std::string distanceOf(const Finding& finding) {
  const uint64_t base = finding.allocation->base;
  const uint64_t bufferBytes = finding.allocation->sizeBytes;
  const uint64_t offset = *finding.address - base;
  if (static_cast<int64_t>(offset) < 0) return counted(-offset, "byte") + " before the start of";
  if (offset >= bufferBytes) return counted(offset - bufferBytes, "byte") + " past the end of";
  if (finding.access && finding.sizeBytes > bufferBytes - offset) {
    return fmt::format("starts at offset {} and runs {} past the end of", offset,
                       counted(*finding.sizeBytes - (bufferBytes - offset), "byte"));
  }
  return offset == 0 ? "at the start of" : counted(offset, "byte") + " into";
}

// Only where the buffer looks like an array of what was accessed.
std::string elementOf(const Finding& finding) {
  const uint64_t size = finding.sizeBytes.value_or(0);
  if (!finding.access || size == 0 || size > kLargestElementBytes) return "";
  const auto offset = static_cast<int64_t>(*finding.address - finding.allocation->base);
  const auto signedSize = static_cast<int64_t>(size);
  if (offset % signedSize != 0 || finding.allocation->sizeBytes % size != 0) return "";
  return fmt::format(": element {} of {}", offset / signedSize,
                     finding.allocation->sizeBytes / size);
}

// Calls `visit` with the position of each character outside brackets, and of their outermost pair.
template <typename Visit>
void forEachOutermost(std::string_view name, Visit visit) {
  int depth = 0;
  for (size_t i = 0; i < name.size(); ++i) {
    if (std::string_view(">)}]").find(name[i]) != std::string_view::npos && depth > 0) --depth;
    if (depth == 0) visit(i);
    if (std::string_view("<({[").find(name[i]) != std::string_view::npos) ++depth;
  }
}

}  // namespace

std::string bufferOf(Kind kind, const AllocationInfo& buffer) {
  const bool isFreed = kind == Kind::UseAfterFree || kind == Kind::DoubleFree;
  if (!buffer.name.empty()) {
    return fmt::format("the {}{}-byte {} '{}'", isFreed ? "freed " : "", buffer.sizeBytes,
                       buffer.api.empty() ? "variable" : "block", buffer.name);
  }
  return fmt::format("{} {}-byte buffer", isFreed ? "a freed" : articleFor(buffer.sizeBytes),
                     buffer.sizeBytes);
}

std::string headlineOf(const Finding& finding) {
  if (!finding.access && !finding.message.empty()) {
    return fmt::format("{}: {}", nameOf(finding.kind), finding.message);
  }
  std::string text = finding.access ? accessOf(finding) : std::string(nameOf(finding.kind));
  if (!finding.operation.empty()) text += " by " + finding.operation;
  return text;
}

std::string positionOf(const Finding& finding) {
  if (!finding.address) return "";
  const uint64_t address = *finding.address;
  std::string text;
  if (finding.kind == Kind::Misaligned && finding.alignment != 0) {
    text = fmt::format("address {:#x} is not a multiple of {}", address, finding.alignment);
    if (!finding.allocation) return text;
    text += "; it is ";
  }
  if (finding.allocation) {
    return text + distanceOf(finding) + " " + bufferOf(finding.kind, *finding.allocation) +
           elementOf(finding);
  }
  if (finding.kind == Kind::NullPointer) {
    if (static_cast<int64_t>(address) < 0)
      return counted(-address, "byte") + " before a null pointer";
    return address == 0 ? "the pointer is null" : counted(address, "byte") + " past a null pointer";
  }
  return fmt::format("address {:#x}{}", address,
                     finding.kind == Kind::InvalidAddress ? " is in no allocation" : "");
}

std::string messageOf(const Finding& finding) {
  if (!finding.message.empty()) return finding.message;
  const std::string position = positionOf(finding);
  return headlineOf(finding) + (position.empty() ? "" : ", " + position);
}

std::string shortName(std::string_view demangled) {
  size_t end = demangled.size();
  if (demangled.ends_with(')') && !demangled.ends_with("operator()")) {
    forEachOutermost(demangled, [&](size_t i) { end = demangled[i] == '(' ? i : end; });
  }
  std::string_view name = demangled.substr(0, end);
  if (name.starts_with("void ")) name.remove_prefix(5);
  if (name.size() <= kLongestName) return std::string(name);

  std::string brief;
  forEachOutermost(name, [&](size_t i) {
    brief += name[i];
    if (name[i] == '<' || name[i] == '(' || name[i] == '{') brief += "...";
  });
  return brief;
}

}  // namespace cudamem::core
