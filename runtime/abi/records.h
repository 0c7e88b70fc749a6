// What checked device code and the host runtime share at run time.
#pragma once

#include <cstddef>
#include <cstdint>

namespace cudamem::abi {

// Raised whenever a layout or a meaning in this folder changes.
inline constexpr uint32_t kVersion = 3;

// Names a site or a variable: its module's id above its index there. Zero names nothing.
using Handle = uint64_t;
inline constexpr unsigned kHandleIndexBits = 24;
constexpr Handle makeHandle(uint64_t moduleId, uint32_t index) {
  return moduleId << kHandleIndexBits | index;
}
constexpr uint64_t moduleOf(Handle handle) { return handle >> kHandleIndexBits; }
constexpr uint32_t indexOf(Handle handle) { return handle & ((1U << kHandleIndexBits) - 1); }

// Says who is running: the kernel's id above the launch's number. A SelfContained kernel
// has launch 0; a function reached through a pointer has neither.
using LaunchTag = uint64_t;
constexpr LaunchTag makeLaunchTag(uint32_t kernelId, uint32_t launch) {
  return uint64_t{kernelId} << 32 | launch;
}
constexpr uint32_t kernelOf(LaunchTag tag) { return tag >> 32; }
constexpr uint32_t launchOf(LaunchTag tag) { return static_cast<uint32_t>(tag); }

// The generic addresses that a pointer may reach. With a size of zero, no access passes the inline
// test, and `base` holds a RootState above the root's address to tell the slow path why.
struct Bounds {
  uint64_t base;
  uint64_t size;

  bool operator==(const Bounds&) const = default;
};

enum class RootState : uint8_t {
  Unresolved = 0,  // Ask the table about the root; if it is in no buffer, about each address.
  Empty = 1,       // A buffer of no bytes.
  Freed = 2,       // The root points into freed memory.
  NotDevice = 3,   // As Unresolved, but an address that is in no buffer is certainly invalid.
  Ended = 4,       // A local variable whose scope has ended. Packed: see device/on_chip.h.
  Watched = 5,     // Shared memory whose reads and writes are tracked. Packed too.
};

inline constexpr unsigned kTagShift = 56;
inline constexpr uint64_t kAddressMask = (uint64_t{1} << kTagShift) - 1;
inline constexpr Bounds kAnyAddress{0, ~uint64_t{0}};
constexpr Bounds rootBounds(uint64_t root, RootState state) {
  return {(root & kAddressMask) | uint64_t{static_cast<uint8_t>(state)} << kTagShift, 0};
}
constexpr RootState stateOf(Bounds bounds) {
  return static_cast<RootState>(bounds.base >> kTagShift);
}

// Addresses below this are taken for a null pointer plus an offset.
inline constexpr uint64_t kNullPageBytes = uint64_t{64} << 10;

enum class AccessKind : uint8_t { Read, Write, Atomic };
enum class Space : uint8_t { Global, Shared, Local, Constant, Unknown };

enum class Fault : uint8_t {
  OutOfBounds,
  UseAfterFree,
  NullPointer,
  InvalidAddress,
  Misaligned,
  UninitializedRead,
  ConstantWrite,
  DoubleFree,
  InvalidFree,
  Trap,
  // The address is in no known buffer and the access was performed. It is a finding only if the
  // context then dies.
  Suspect,
  // Threads were stopped because this site kept faulting. Follows the site's own record.
  Stopped,
  LocalAtomic,
  // A suppressed site has kept faulting, far from its buffer. Its threads go on.
  SuppressedForLong,
  UseAfterScope,
  // The target of an access to a cluster's shared memory has exited. Its rank is the bounds' base.
  BlockExited,
  // A record has the depth as its address, the bytes in use as its size, and the limit as its
  // bounds' size.
  StackOverflow,
};
inline constexpr unsigned kFaultCount = 17;

// The first occurrence of a fault, by site, caller, kernel and kind. Lives in mapped host memory.
struct Record {
  Handle site;
  Handle caller;     // The innermost call in user code that led to a function not inlined.
  Handle variable;   // The variable that the pointer came from, if the site does not name it.
  Handle allocated;  // For a device-heap block, its malloc and free sites.
  Handle freed;
  LaunchTag tag;
  uint64_t address;
  uint64_t sizeBytes;   // Zero where the site's own size applies.
  Bounds bounds;        // Of the buffer judged against, or a tagged root if there is none.
  uint64_t countFloor;  // Follows the slot's count at powers of two; outlives the context.
  uint32_t block[3];
  uint32_t thread[3];
  uint32_t gridDim[3];
  uint32_t blockDim[3];
  uint32_t slot;  // Where its repeats are counted.
  Fault fault;
  Space space;        // Unknown where the site's own space applies.
  uint16_t isRepeat;  // The slot has its record. This one is of another launch or buffer.
  uint32_t ready;     // Set to the record's position plus one, last, after a system-wide fence.
  uint32_t padding;
};
static_assert(sizeof(Record) == 152 && offsetof(Record, ready) == 144);

// Merges the repeats of one record. Lives in device memory, zeroed by the host.
struct Slot {
  uint64_t key;
  uint64_t count;
  uint64_t gridId;     // The newest launch that faulted here,
  uint64_t sinceNs;    // when it first did,
  uint64_t countThen;  // and the count at that time.
  uint32_t position;   // Of the slot's record, plus one.
  uint32_t padding;
  uint64_t
      buffers[4];  // Those that recent launches have made a record for, each below its grid id.
};
static_assert(sizeof(Slot) == 80);

// Record n goes to ring[n % ringRecords] if the host has consumed record n - ringRecords. If not,
// or if no slot is free, `lost` is raised instead.
struct RingControl {
  uint32_t consumed;  // Written by the host.
  uint32_t lost;      // Written by the device: non-zero once State::lost is.
  // Written by the host. While it differs from State::tableVersion, the table may lack the newest
  // allocations: their upload is queued behind work of the program's.
  uint32_t tableVersion;
};

// Silences the faults in `faultMask` whose site, caller or kernel id equals `key`.
struct Suppression {
  uint64_t key;
  uint64_t faultMask;
};

// A texture or surface object whose memory is freed, or shorter than it says. The list only grows,
// and of two with one key the later holds.
struct BadTexture {
  uint64_t key;  // Its handle, with kSurfaceKey for a surface. Zero once it is destroyed.
  uint64_t address;
  uint64_t sizeBytes;
  uint64_t elementBytes;  // Zero unless it is linear memory.
  Bounds bounds;          // Of its buffer.
  uint64_t lastLaunch;    // If not zero, the last for which a stream-ordered free has yet to come.
};
inline constexpr uint64_t kSurfaceKey = uint64_t{1} << 63;

enum StateFlag : uint32_t {
  kAnyOrigin = 1 << 0,         // Accept any address inside any live allocation.
  kUnknownIsInvalid = 1 << 1,  // The table is complete: never perform an access outside it.
  kBreakOnFault = 1 << 2,      // Stop in the debugger at the faulty thread.
  kHasMappings = 1 << 3,       // An access that leaves its run of mappings may still be good.
  kKnowsTensorMaps = 1 << 8,   // The driver encodes them as device/tensor_map.h reads them.
};

// The number of 64-bit entries in State::sharedMarks and State::blockExits.
inline constexpr uint32_t kSharedMarkCount = 1U << 22;
inline constexpr uint32_t kBlockExitCount = 1U << 20;

struct AddressRange {
  uint64_t begin;
  uint64_t end;
};

// One per device, in device memory. Every address in it is one that the device can use.
struct State {
  uint64_t directory;      // See table.h.
  uint64_t fastDirectory;  // The same, or an all-zero one to send every lookup down the slow path.
  uint64_t slots;          // Slot[slotCount]
  uint64_t ring;           // Record[ringRecords], mapped
  uint64_t ringControl;    // RingControl, mapped
  uint64_t suppressions;   // Suppression[suppressionCount], sorted by key
  uint64_t heap;           // heapBytes of zeroed memory for tracking device-side malloc, or 0
  uint64_t heapBytes;
  uint64_t heapQuarantineBytes;  // How much freed device-heap memory may be held back.
  // Host memory that the device cannot reach, except where the table has an entry.
  AddressRange hostOnly[2];
  // A kernel that does not know its launch's number belongs to this launch or a later one.
  uint64_t oldestLaunch;
  uint64_t badTextures;  // BadTexture[badTextureCount]
  uint64_t badTextureCount;
  uint64_t stackBytes;   // The limit that the program has set, or zero if it is not known.
  uint64_t sharedMarks;  // Zeroed memory for tracking writes to shared memory, or 0.
  uint64_t blockExits;   // Zeroed memory for the stamps of threads that have exited, or 0.
  uint32_t flags;
  uint32_t slotCount;    // A power of two.
  uint32_t ringRecords;  // A power of two.
  uint32_t suppressionCount;
  uint32_t tableVersion;
  // The rest is written by the device.
  uint32_t produced;
  uint64_t lost;  // Faulty accesses that have no record.
};
static_assert(sizeof(State) == 184 && offsetof(State, produced) == 172);

}  // namespace cudamem::abi
