// Finds the PTX in what a program gives the driver: a fatbin, cudart's wrapper of one, or PTX
// itself.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cudamem::core {

inline constexpr uint64_t kMaxPtxBytes = uint64_t{1} << 30;

// One of a fatbin's entries. It points into the image.
struct ImageEntry {
  enum class Packing : uint8_t { None, Lz4, Zstd };

  bool isPtx = false;
  uint32_t architecture = 0;  // 90 for sm_90, or zero for PTX that came by itself.
  bool isSpecific = false;    // As sm_90a and sm_100f are.
  Packing packing = Packing::None;
  std::string_view bytes;
  uint64_t unpackedBytes = 0;
};

// The bytes of an image that the driver has accepted, so that its own sizes can be trusted. Empty
// for a cubin, which has no PTX that we read.
std::string_view extentOfImage(const void* image);

bool isCubin(const void* image);
// Of one that a compiler made or accepted.
std::string_view extentOfCubin(const void* cubin);

// These take any bytes.
bool isFatbin(std::string_view bytes);
bool isPtx(std::string_view bytes);
bool isHostObject(std::string_view bytes);
std::vector<std::string_view> fatbinsIn(std::string_view object);

// The fatbins of the files that -rdc linked into such an image.
std::vector<std::string_view> unitsOfImage(const void* image);

// Takes any bytes, and leaves out what is damaged.
std::vector<ImageEntry> entriesOf(std::string_view image);

// The PTX of which the driver's code was made, given that code's virtual and real architectures.
// Other PTX may have been compiled from other source.
const ImageEntry* choosePtx(const std::vector<ImageEntry>& entries, uint32_t ptxArchitecture,
                            uint32_t binaryArchitecture);

// Nothing if it is damaged, or larger than kMaxPtxBytes.
std::optional<std::string> unpack(const ImageEntry& entry);

}  // namespace cudamem::core
