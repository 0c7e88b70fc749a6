#include "rewriting/fatbin.h"

#include <elf.h>
#include <lz4.h>
#include <zstd.h>

#include <algorithm>
#include <cstring>

namespace cudamem::core {
namespace {

constexpr uint32_t kWrapperMagic = 0x466243b1;
constexpr uint32_t kLinkedVersion = 2;
constexpr uint32_t kFatbinMagic = 0xba55ed50;
constexpr uint32_t kElfMagic = 0x464c457f;
constexpr uint16_t kPtxKind = 1;
constexpr uint16_t kCubinKind = 2;
constexpr uint64_t kLz4 = 0x2000;
constexpr uint64_t kZstd = 0x8000;
constexpr uint64_t kSpecific = 0x300000;

struct Wrapper {
  uint32_t magic;
  uint32_t version;
  const void* fatbin;
  const void* const* units;  // In the linked version. Ends with null.
};

struct FatbinHeader {
  uint32_t magic;
  uint16_t version;
  uint16_t headerBytes;
  uint64_t entriesBytes;
};

struct EntryHeader {
  uint16_t kind;
  uint16_t version;
  uint32_t headerBytes;
  uint64_t payloadBytes;
  uint32_t packedBytes;
  uint32_t optionsOffset;
  uint32_t codeVersion;
  uint32_t architecture;
  uint32_t nameOffset;
  uint32_t nameBytes;
  uint64_t flags;
  uint64_t reserved;
  uint64_t unpackedBytes;
};
static_assert(sizeof(EntryHeader) == 64);

// What the bytes lack reads as zero.
template <class T>
T read(std::string_view bytes) {
  T value{};
  bytes.copy(reinterpret_cast<char*>(&value), sizeof value);
  return value;
}

// The bytes may be a short string.
bool startsWith(const char* bytes, uint32_t magic) {
  return std::strncmp(bytes, reinterpret_cast<const char*>(&magic), sizeof magic) == 0;
}

}  // namespace

std::string_view extentOfImage(const void* image) {
  const auto* bytes = static_cast<const char*>(image);
  if (startsWith(bytes, kWrapperMagic))
    return extentOfImage(static_cast<const Wrapper*>(image)->fatbin);
  if (startsWith(bytes, kFatbinMagic)) {
    const auto header = read<FatbinHeader>({bytes, sizeof(FatbinHeader)});
    return {bytes, header.headerBytes + header.entriesBytes};
  }
  return isCubin(image) ? std::string_view() : bytes;
}

bool isCubin(const void* image) { return startsWith(static_cast<const char*>(image), kElfMagic); }

std::string_view extentOfCubin(const void* cubin) {
  const auto* bytes = static_cast<const char*>(cubin);
  const auto header = read<Elf64_Ehdr>({bytes, sizeof(Elf64_Ehdr)});
  // The tables of sections and of segments come last.
  return {bytes, std::max(header.e_shoff + uint64_t{header.e_shnum} * header.e_shentsize,
                          header.e_phoff + uint64_t{header.e_phnum} * header.e_phentsize)};
}

bool isFatbin(std::string_view bytes) { return read<uint32_t>(bytes) == kFatbinMagic; }

bool isPtx(std::string_view bytes) {
  return bytes.substr(0, bytes.find('\0')).find(".version") != std::string_view::npos;
}

bool isHostObject(std::string_view bytes) {
  return read<uint32_t>(bytes) == kElfMagic && read<Elf64_Ehdr>(bytes).e_machine != EM_CUDA;
}

std::vector<std::string_view> fatbinsIn(std::string_view object) {
  constexpr FatbinHeader kStart{kFatbinMagic, 1, sizeof(FatbinHeader), 0};
  const std::string_view start(reinterpret_cast<const char*>(&kStart),
                               offsetof(FatbinHeader, entriesBytes));
  std::vector<std::string_view> fatbins;
  for (size_t at = 0; (at = object.find(start, at)) != std::string_view::npos;
       at += fatbins.back().size()) {
    const uint64_t entriesBytes = read<FatbinHeader>(object.substr(at)).entriesBytes;
    fatbins.push_back(
        object.substr(at, sizeof kStart + std::min<uint64_t>(entriesBytes, object.size())));
  }
  return fatbins;
}

std::vector<std::string_view> unitsOfImage(const void* image) {
  std::vector<std::string_view> units;
  const auto* wrapper = static_cast<const Wrapper*>(image);
  if (!startsWith(static_cast<const char*>(image), kWrapperMagic) ||
      wrapper->version != kLinkedVersion) {
    return units;
  }
  for (const void* const* unit = wrapper->units; unit != nullptr && *unit != nullptr; ++unit)
    units.push_back(extentOfImage(*unit));
  return units;
}

std::vector<ImageEntry> entriesOf(std::string_view image) {
  const auto header = read<FatbinHeader>(image);
  if (image.empty() || header.magic == kElfMagic) return {};
  if (header.magic != kFatbinMagic)
    return {{.isPtx = true, .bytes = image, .unpackedBytes = image.size()}};
  std::vector<ImageEntry> entries;
  image = image.substr(std::min<size_t>(header.headerBytes, image.size()))
              .substr(0, header.entriesBytes);
  while (image.size() >= sizeof(EntryHeader)) {
    const auto entry = read<EntryHeader>(image);
    if (entry.headerBytes < sizeof entry || entry.headerBytes > image.size() ||
        entry.payloadBytes > image.size() - entry.headerBytes)
      break;
    const std::string_view payload = image.substr(entry.headerBytes, entry.payloadBytes);
    image.remove_prefix(entry.headerBytes + entry.payloadBytes);
    if (entry.kind != kPtxKind && entry.kind != kCubinKind) continue;
    const auto packing = (entry.flags & kZstd) != 0  ? ImageEntry::Packing::Zstd
                         : (entry.flags & kLz4) != 0 ? ImageEntry::Packing::Lz4
                                                     : ImageEntry::Packing::None;
    const bool isPacked = packing != ImageEntry::Packing::None;
    entries.push_back({.isPtx = entry.kind == kPtxKind,
                       .architecture = entry.architecture,
                       .isSpecific = (entry.flags & kSpecific) != 0,
                       .packing = packing,
                       .bytes = isPacked ? payload.substr(0, entry.packedBytes) : payload,
                       .unpackedBytes = isPacked ? entry.unpackedBytes : payload.size()});
  }
  return entries;
}

const ImageEntry* choosePtx(const std::vector<ImageEntry>& entries, uint32_t ptxArchitecture,
                            uint32_t binaryArchitecture) {
  // The driver prefers code that is specific to the device.
  const bool isSpecific = std::ranges::any_of(entries, [&](const ImageEntry& entry) {
    return entry.isSpecific && entry.architecture == binaryArchitecture;
  });
  const auto found = std::ranges::find_if(entries, [&](const ImageEntry& entry) {
    return entry.isPtx && (entry.architecture == 0 || (entry.architecture == ptxArchitecture &&
                                                       entry.isSpecific == isSpecific));
  });
  return found != entries.end() ? &*found : nullptr;
}

std::optional<std::string> unpack(const ImageEntry& entry) {
  const std::string_view from = entry.bytes;
  if (std::max<uint64_t>(entry.unpackedBytes, from.size()) > kMaxPtxBytes) return std::nullopt;
  std::string text(entry.unpackedBytes, '\0');
  size_t length = 0;
  switch (entry.packing) {
    case ImageEntry::Packing::None:
      length = from.copy(text.data(), text.size());
      break;
    case ImageEntry::Packing::Lz4:
      length = LZ4_decompress_safe(from.data(), text.data(), static_cast<int>(from.size()),
                                   static_cast<int>(text.size()));
      break;
    case ImageEntry::Packing::Zstd:
      length = ZSTD_decompress(text.data(), text.size(), from.data(), from.size());
      break;
  }
  if (length != text.size()) return std::nullopt;
  text.resize(std::strlen(text.c_str()));
  return text;
}

}  // namespace cudamem::core
