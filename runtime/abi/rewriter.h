// What the runtime asks the rewriter, and how it answers.
//
//   rewriter describe KERNEL EXTENT FILE...
//   rewriter variant KERNEL NAME REGISTERS EXTENT FILE...
//   rewriter symbols FILE
//
// The kernel is in the first file, and the others are linked with it. EXTENT says whether they are
// all of its image's code. NAME is a variant's, and REGISTERS what the kernel takes without checks.
// The answer, on standard output, is a list of parts. If the first is not empty, it says why the
// kernel cannot be checked.
#pragma once

#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace cudamem::abi {

inline constexpr char kWholeExtent[] = "whole";
inline constexpr char kPartExtent[] = "part";

// The reason that more files can remove.
inline constexpr char kNeedsWholeProgram[] =
    "it calls through a pointer, and may be linked with code whose PTX we lack";

enum DescriptionPart : uint8_t {
  kReasonPart,
  kKernelInfoPart,  // As abi/image.h lays out these two.
  kModuleInfoPart,
  kFirstVariablePart,  // One name for each row of the table of globals.
};

// A whole PTX module, whose only kernel has the original's name. Its code reaches the program's
// variables through the table of globals. A row's address is zero, or that of a private copy of
// something that never changes.
inline constexpr size_t kPtxPart = 1;

// Each part from this one on is a role and then a name. Any kernel counts as strong, unless it is
// weak.
inline constexpr size_t kFirstSymbolPart = 1;
enum class SymbolRole : char { Strong = 'S', Weak = 'W', Undefined = 'U', PrivateVariable = 'P' };

// Each after its length, and then an end that shows that nothing is missing.
inline std::string joinParts(std::span<const std::string> parts) {
  std::string bytes;
  const auto addLength = [&](uint64_t length) {
    bytes.append(reinterpret_cast<const char*>(&length), sizeof length);
  };
  for (const std::string& part : parts) {
    addLength(part.size());
    bytes += part;
  }
  addLength(~uint64_t{0});
  return bytes;
}

inline std::optional<std::vector<std::string>> splitParts(std::string_view bytes) {
  std::vector<std::string> parts;
  for (uint64_t length = 0; bytes.size() >= sizeof length; bytes.remove_prefix(length)) {
    std::memcpy(&length, bytes.data(), sizeof length);
    bytes.remove_prefix(sizeof length);
    if (length == ~uint64_t{0} && bytes.empty() && !parts.empty()) return parts;
    if (length > bytes.size()) break;
    parts.emplace_back(bytes.substr(0, length));
  }
  return std::nullopt;
}

}  // namespace cudamem::abi
