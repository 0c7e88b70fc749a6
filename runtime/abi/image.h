// What the pass leaves in a device image for the runtime to find by name.
#pragma once

#include <cstdint>

#include "abi/records.h"
#include "abi/window.h"

namespace cudamem::abi {

// A uint64_t in every checked image, zero until the runtime stores its State's address there.
inline constexpr char kStateSymbol[] = "__cudamem_state";

// Lean and Full take one more parameter, aligned to 8: this, Bounds[KernelInfo::rootCount] and
// Window[KernelInfo::windowCount].
struct LaunchHeader {
  LaunchTag tag;
  uint64_t fastDirectory;
};

// <kernel><kKernelInfoSuffix> holds KernelInfo, ParamInfo[paramCount], RootInfo[rootCount],
// WindowInfo[windowCount] and the launch proof. A kernel without it was not compiled by us.
inline constexpr char kKernelInfoSuffix[] = "__cudamem_info";

enum KernelFlag : uint32_t {
  kHasPlain = 1 << 0,
  kHasLean = 1 << 1,
  kHasFull = 1 << 2,
  kProofCoversAll = 1 << 3,  // If the proof holds (or there is none), Plain may run.
  kLeanReadsTable = 1 << 4,
  kFullReadsTable = 1 << 5,  // It does anyway if a root is Unresolved or NotDevice.
  kExempt = 1 << 6,          // disable_sanitizer_instrumentation: there is one variant, unchecked.
  kUnboundedStack = 1 << 7,  // Recursion or indirect calls: checks need a larger stack limit.
  kLaunchesKernels = 1 << 8,
  // May spin until another block, another kernel or the host acts: it has, itself or in what it may
  // call, a loop whose end depends on a volatile, atomic or inline-assembly read, or that has no
  // end. Polling the clock does not count.
  kMayWait = 1 << 9,
  kUsesTextures = 1 << 14,   // Or surfaces. Its proof holds only while there is no BadTexture.
  kWatchesShared = 1 << 15,  // Full tracks its shared memory if there are State::sharedMarks.
};

struct KernelInfo {
  uint32_t version;  // kVersion. Always first.
  uint32_t flags;
  uint64_t moduleId;
  uint32_t kernelId;  // Never zero.
  uint32_t paramCount;
  uint32_t rootCount;
  uint32_t proofBytes;         // Zero if nothing is left to prove at launch.
  uint32_t uncheckedAccesses;  // Those that we have no way to check.
  uint32_t maxThreads;         // From __launch_bounds__, or zero.
  uint32_t windowCount;
  // With kUnboundedStack: at most how many times larger checks make a frame. Zero if unknown.
  uint32_t stackGrowth;
};
static_assert(sizeof(KernelInfo) == 48);

struct ParamInfo {
  uint32_t offsetBytes;  // In the packed parameter buffer.
  uint32_t sizeBytes;
};

enum RootFlag : uint16_t {
  kRootRead = 1 << 0,
  kRootWritten = 1 << 1,
  kRootUsedByLean = 1 << 2,   // Lean takes its bounds to be final.
  kRootOfTensorMap = 1 << 3,  // It begins one. The proof holds only if all of the tensor fits.
};

// A pointer among the kernel's parameters.
struct RootInfo {
  uint32_t param;
  uint32_t offsetBytes;  // Within that parameter.
  uint16_t flags;
  uint16_t leanAlignment;  // What Lean takes for granted.
  uint32_t firstSite;      // The index of one access through it, or kNoSite.
};
inline constexpr uint32_t kNoSite = ~uint32_t{0};

// <kModuleInfoPrefix><module id> holds ModuleInfo and then the JSON text
//
//   {"strings":   ["demo.cu", "fill_even", ...],
//    "frames":    [[file, function, line, column, isSystem], ...],
//    "variables": [{"name": string, "space": Space, "size": bytes, "frame": frame,
//                   "role": VariableRole}, ...],
//    "sites":     [{"frames": [frame, ...], "access": AccessKind, "space": Space, "size": bytes,
//                   "alignment": bytes, "variable": variable, "others": [frame, ...],
//                   "what": string}, ...],
//    "kernels":   [{"id": kernelId, "name": string}, ...]}
//
// where all is numbers but the strings themselves. Files are absolute paths, functions are names as
// written, kernel names are mangled. A site's frames go from the innermost outwards; the first is
// always known, and any other field may be missing. "others" lists lines whose accesses the
// optimiser merged into this one, "what" names an instruction or holds a failed assertion's text.
inline constexpr char kModuleInfoPrefix[] = "__cudamem_module_";

// What bounds may be named after: a variable, the result of cudamem_narrow, or a struct's array.
enum class VariableRole : uint8_t { Whole, Part, Member };

enum ModuleFlag : uint32_t {
  kUsesDeviceHeap = 1 << 0,
  kCallsOtherModules = 1 << 1,  // Records may name modules that have no kernel.
  kIsRelocatable = 1 << 2,      // Its image may hold other modules, checked or not.
  kCountsExits = 1 << 3,        // Its kernels use State::blockExits.
};

struct ModuleInfo {
  uint32_t version;
  uint32_t flags;
  uint32_t globalCount;
  uint32_t jsonBytes;
};

// <kGlobalsPrefix><module id> holds GlobalInfo[globalCount], if there are any: the module's data in
// global and constant memory, string literals and virtual tables included.
inline constexpr char kGlobalsPrefix[] = "__cudamem_globals_";

// A relocatable module with such data also has an empty kernel <kAnchorPrefix><module id>, since
// kernels are all that the driver can list.
inline constexpr char kAnchorPrefix[] = "__cudamem_anchor_";

struct GlobalInfo {
  uint64_t address;
  uint64_t sizeBytes;
  uint32_t variable;  // Index into "variables".
  uint32_t space;     // A Space.
};

}  // namespace cudamem::abi
