#include "core/findings/record_finding.h"

#include <algorithm>

#include "support/align.h"
#include "support/format.h"
#include "support/host_memory.h"

namespace cudamem::core {
namespace {

// An allocation further away than this has nothing to do with the address.
constexpr uint64_t kNearbyBytes = 64 * kMiB;

Dim3 dim3Of(const uint32_t (&values)[3]) { return {values[0], values[1], values[2]}; }

std::string placeOf(const Frame& frame) { return fmt::format("{}:{}", frame.file, frame.line); }

class Builder {
 public:
  Builder(const abi::Record& record, const RecordParts& parts)
      : record_(record), parts_(parts), site_(parts.sites.site(record.site).value_or(Site{})) {}

  Finding build() {
    finding_.kind = kindOf(record_.fault);
    describePlace();
    describeLaunch();
    if (finding_.kind == Kind::Trap) {
      finding_.message = site_.what.empty() ? "the kernel executed a trap"
                                            : fmt::format("assertion `{}` failed", site_.what);
      return finding_;
    }
    if (finding_.kind == Kind::StackOverflow) {
      describeOverflow();
      return finding_;
    }
    finding_.address = record_.address;
    if (finding_.kind == Kind::DoubleFree || finding_.kind == Kind::InvalidFree) {
      finding_.operation = "free";
    } else {
      describeAccess();
    }
    if (record_.fault == abi::Fault::BlockExited) {
      finding_.message = fmt::format(
          "block {} of the cluster has exited; a cluster.sync() at the kernel's end would keep it "
          "alive",
          record_.bounds.base);
      return finding_;
    }
    if (finding_.kind != Kind::NullPointer) describeMemory();
    const bool isStray = !finding_.allocation && finding_.space == abi::Space::Global;
    if (isStray && parts_.backend.hasNoOtherMemory()) {
      finding_.notes.emplace_back(
          "without a GPU, CUDA calls work only in checked files: if another file was to allocate "
          "this, its call failed, and that file needs -fsanitize-cudamem too");
    }
    if (record_.fault == abi::Fault::UseAfterFree && record_.address == 0) {
      finding_.address = finding_.sizeBytes = std::nullopt;
      finding_.message = "the array behind this texture or surface has been freed";
    } else if (record_.fault == abi::Fault::ConstantWrite) {
      finding_.space = abi::Space::Constant;
      finding_.message = "device code cannot write to constant memory";
    } else if (record_.fault == abi::Fault::LocalAtomic) {
      finding_.message =
          "atomics work only on global and shared memory, and this is a local variable";
    } else if (record_.fault == abi::Fault::UseAfterScope) {
      finding_.message = "the variable's block has ended, or its function has returned";
    } else if (record_.fault == abi::Fault::InvalidAddress && finding_.allocation) {
      finding_.message =
          "the buffer belongs to another context or GPU, and peer access is not enabled";
    }
    return finding_;
  }

 private:
  void describePlace() {
    finding_.stack = site_.frames;
    const Stack caller = parts_.sites.frames(record_.caller);
    finding_.stack.insert(finding_.stack.end(), caller.begin(), caller.end());
    if (site_.frames.empty()) finding_.notes.emplace_back("the record names no known source line");
    for (const Frame& other : site_.others) {
      finding_.notes.push_back("the optimiser merged this access with one at " + placeOf(other));
    }
    finding_.block = dim3Of(record_.block);
    finding_.thread = dim3Of(record_.thread);
  }

  void describeLaunch() {
    const Dim3 grid = dim3Of(record_.gridDim);
    const Dim3 block = dim3Of(record_.blockDim);
    const std::optional<Launch> launch = parts_.launches.find(record_.tag, grid, block);
    if (launch) roots_ = launch->roots;
    finding_.launch =
        launch ? parts_.findings.describe(*launch) : LaunchInfo{.grid = grid, .block = block};
    finding_.kernel = parts_.sites.kernelName(abi::kernelOf(record_.tag));
    if (finding_.kernel.empty() && launch) finding_.kernel = demangle(launch->kernel->name);
  }

  void describeOverflow() {
    constexpr uint64_t kSuggestedFactor = 4;
    constexpr uint64_t kLargestLimitBytes = 512 * kKiB;
    const uint64_t calls = std::max<uint64_t>(record_.address, 1);
    const uint64_t limitBytes = record_.bounds.size;
    finding_.message = fmt::format(
        "at depth {}, the recursion needs more than the {} bytes of stack that a thread has",
        calls + 1, limitBytes);
    finding_.notes.push_back(fmt::format(
        "each level takes {} bytes or more; if it is meant to go deeper, raise the limit before "
        "the launch: cudaDeviceSetLimit(cudaLimitStackSize, {})",
        record_.sizeBytes / calls, std::min(kSuggestedFactor * limitBytes, kLargestLimitBytes)));
    finding_.notes.emplace_back("the call was skipped, and its result is zero");
  }

  void describeAccess() {
    finding_.access = site_.access;
    finding_.operation = site_.what;
    finding_.alignment = site_.alignment;
    const uint64_t sizeBytes = record_.sizeBytes != 0 ? record_.sizeBytes : site_.sizeBytes;
    if (sizeBytes != 0) finding_.sizeBytes = sizeBytes;
    const abi::Space space = record_.space < abi::Space::Unknown ? record_.space : site_.space;
    finding_.space = space < abi::Space::Unknown ? space : abi::Space::Global;
  }

  void describeMemory() {
    const abi::Bounds bounds = record_.bounds;
    const bool hasBounds = bounds.size != 0 && bounds.size != abi::kAnyAddress.size;
    const AllocationInfo unnamed{.base = bounds.base & abi::kAddressMask, .sizeBytes = bounds.size};
    const abi::Handle handle = record_.variable != 0 ? record_.variable : site_.variable;
    const std::optional<Variable> variable = parts_.sites.variable(handle);

    if (record_.allocated != 0 && !variable) {
      finding_.allocation = unnamed;
      finding_.allocation->api = "malloc";
      finding_.allocation->allocated = parts_.sites.frames(record_.allocated);
      finding_.allocation->freed = parts_.sites.frames(record_.freed);
    } else if (variable) {
      finding_.allocation = unnamed;
      // Bounds that span a seam begin with the variable below this one.
      if (variable->sizeBytes != 0 && unnamed.sizeBytes > variable->sizeBytes) {
        finding_.allocation->base += unnamed.sizeBytes - variable->sizeBytes;
        finding_.allocation->sizeBytes = variable->sizeBytes;
      }
      finding_.allocation->name = variable->name;
      finding_.allocation->allocated = variable->declared;
      if (finding_.space && variable->space != abi::Space::Unknown)
        finding_.space = variable->space;
      if (variable->role == abi::VariableRole::Part) finding_.allocation->api = "cudamem_narrow";
      if (variable->role == abi::VariableRole::Member && finding_.kind == Kind::OutOfBounds) {
        finding_.notes.emplace_back(
            "these are the bounds of an array that is a member of a struct; if the program means "
            "to leave it, set CUDAMEM_MEMBERS=0 when compiling");
      }
    } else if (finding_.space == abi::Space::Shared || finding_.space == abi::Space::Local) {
      if (hasBounds) finding_.allocation = unnamed;
    } else if (hasBounds && isStalePointerAtSeam()) {
      finding_.kind = Kind::UseAfterFree;
      describeBlockAt(record_.address);
    } else if (hasBounds) {
      // Bounds that span a seam name two blocks. The one nearer to the address is meant.
      const uint64_t inside =
          std::clamp(record_.address, unnamed.base,
                     unnamed.base + std::min(bounds.size, abi::kAddressMask) - 1);
      if (!describeBlockAt(inside)) finding_.allocation = unnamed;
      mentionOtherBuffer();
      mentionRow();
    } else if (finding_.kind == Kind::UseAfterFree) {
      if (!describeBlockAt(unnamed.base) && !describeBlockAt(unnamed.base - 1)) {
        describeBlockAt(record_.address);
      }
    } else {
      describeStrayAddress();
    }
  }

  // The start of a freed block is the end of one that touches it, and gets that one's bounds.
  [[nodiscard]] bool isStalePointerAtSeam() const {
    const uint64_t base = record_.bounds.base;
    const uint64_t end = base + record_.bounds.size;
    const std::optional<Block> above =
        parts_.memory.describe(record_.address, finding_.launch->index);
    if (finding_.kind != Kind::OutOfBounds || !above || !above->isFreed || above->base != end)
      return false;
    return std::ranges::count(roots_, end) != 0 ||
           std::ranges::none_of(roots_, [&](uint64_t root) { return root >= base && root < end; });
  }

  bool describeBlockAt(uint64_t address) {
    const std::optional<Block> block = parts_.memory.describe(address, finding_.launch->index);
    if (!block) return false;
    finding_.allocation = parts_.findings.describe(*block);
    // It may have been freed since, which is no part of this finding.
    if (finding_.kind != Kind::UseAfterFree) finding_.allocation->freed.clear();
    if (block->isReadOnly && finding_.space) finding_.space = abi::Space::Constant;
    return true;
  }

  void mentionOtherBuffer() {
    if (finding_.kind != Kind::OutOfBounds) return;
    const std::optional<Block> other = parts_.memory.describe(record_.address, 0);
    if (!other || other->isFreed || record_.address >= other->end() ||
        finding_.allocation->base - other->base < other->sizeBytes) {
      return;
    }
    finding_.notes.push_back(
        fmt::format("the address is inside {}; if the program means to get there from this "
                    "pointer, set origin=0",
                    summarise(*other, "another live")));
  }

  void mentionRow() {
    const abi::Bounds row = record_.bounds;
    const std::optional<Block> image = parts_.memory.describe(row.base, finding_.launch->index);
    if (!image || image->pitchBytes == 0 || image->widthBytes != row.size) return;
    finding_.allocation->base = row.base;
    finding_.allocation->sizeBytes = row.size;
    finding_.notes.push_back(fmt::format(
        "these are the bounds of row {} of pitched memory, whose rows begin {} bytes apart",
        (row.base - image->base) / image->pitchBytes, image->pitchBytes));
  }

  void describeStrayAddress() {
    if (record_.fault == abi::Fault::Suspect) {
      if (const std::optional<Block> past = parts_.memory.recall(record_.address)) {
        finding_.kind = Kind::UseAfterFree;
        finding_.allocation = parts_.findings.describe(*past);
        return;
      }
    } else if (finding_.kind != Kind::InvalidAddress && describeBlockAt(record_.address)) {
      return;
    }
    if (finding_.kind != Kind::InvalidAddress) return;
    if (classifyAddress(record_.address) == HostMemory::Readable) {
      finding_.notes.emplace_back(
          "this is ordinary host memory, which the device cannot reach: copy the data to the "
          "device, or allocate it with cudaMallocManaged or cudaHostAlloc");
      return;
    }
    const std::optional<Block> nearest = parts_.memory.with([&](AllocationMap& map) {
      const Block* block = map.nearestLive(record_.address);
      return block != nullptr ? std::optional(*block) : std::nullopt;
    });
    if (!nearest) return;
    const bool isBefore = record_.address < nearest->base;
    const uint64_t distance =
        isBefore ? nearest->base - record_.address : record_.address - nearest->end();
    if (distance > kNearbyBytes) return;
    finding_.notes.push_back(fmt::format("the address is {} bytes {} {}", distance,
                                         isBefore ? "before" : "past the end of",
                                         summarise(*nearest, "the nearest")));
  }

  [[nodiscard]] std::string summarise(const Block& block, std::string_view article) const {
    const AllocationInfo info = parts_.findings.describe(block);
    const Frame* frame = userFrame(info.allocated);
    return fmt::format("{} buffer ({} bytes{})", article, info.sizeBytes,
                       frame != nullptr ? ", from " + placeOf(*frame) : "");
  }

  const abi::Record& record_;
  const RecordParts& parts_;
  const Site site_;
  std::array<uint64_t, Launch::kKeptRoots> roots_{};
  Finding finding_;
};

}  // namespace

Kind kindOf(abi::Fault fault) {
  switch (fault) {
    case abi::Fault::UseAfterFree:
      return Kind::UseAfterFree;
    case abi::Fault::UseAfterScope:
    case abi::Fault::BlockExited:
      return Kind::UseAfterScope;
    case abi::Fault::StackOverflow:
      return Kind::StackOverflow;
    case abi::Fault::NullPointer:
      return Kind::NullPointer;
    case abi::Fault::InvalidAddress:
    case abi::Fault::Suspect:
    case abi::Fault::LocalAtomic:
      return Kind::InvalidAddress;
    case abi::Fault::Misaligned:
      return Kind::Misaligned;
    case abi::Fault::UninitializedRead:
      return Kind::UninitializedRead;
    case abi::Fault::DoubleFree:
      return Kind::DoubleFree;
    case abi::Fault::InvalidFree:
      return Kind::InvalidFree;
    case abi::Fault::Trap:
      return Kind::Trap;
    default:
      return Kind::OutOfBounds;
  }
}

Finding findingOf(const abi::Record& record, const RecordParts& parts) {
  Finding finding = Builder(record, parts).build();
  if (const Frame* frame = userFrame(finding.stack);
      frame != nullptr && frame->file.ends_with(".ptx")) {
    finding.notes.emplace_back(
        "this is a line of the kernel's PTX; build with nvcc -lineinfo to get the source's");
  }
  return finding;
}

}  // namespace cudamem::core
