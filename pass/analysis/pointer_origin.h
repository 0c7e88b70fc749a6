// Traces an address back to the pointers that it was computed from.
#pragma once

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/SmallPtrSet.h>
#include <llvm/IR/Function.h>
#include <llvm/Support/Alignment.h>

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "abi/image.h"
#include "abi/records.h"
#include "analysis/access.h"

namespace cudamem::pass {

// The pointers among one kernel's parameters, numbered alike in all its variants.
class KernelRoots {
 public:
  static constexpr size_t kMaxRoots = 128;
  static constexpr size_t kMaxWindows = 32;

  // Gives nothing once a launch would have too many bounds to pass.
  std::optional<uint32_t> indexOf(uint32_t param, uint32_t offsetBytes);
  // From here on there are no new roots, so that windows can follow them in the launch's parameter.
  void close() { isClosed_ = true; }
  std::optional<uint32_t> indexOf(const abi::WindowInfo& window);
  [[nodiscard]] const std::vector<abi::WindowInfo>& windows() const { return windows_; }
  abi::RootInfo& operator[](uint32_t index) { return roots_[index]; }
  [[nodiscard]] const std::vector<abi::RootInfo>& all() const { return roots_; }

 private:
  std::vector<abi::RootInfo> roots_;
  std::vector<abi::WindowInfo> windows_;
  bool isClosed_ = false;
};

enum RootKind : uint16_t {
  kVariable = 1 << 0,  // Of a size known here: see variableAt.
  kDynamicShared = 1 << 1,
  kKernelParameter = 1 << 2,
  kPassed = 1 << 3,     // A parameter or a result that comes with its bounds.
  kLookedUp = 1 << 4,   // Anything else that may point to global memory.
  kUnbounded = 1 << 5,  // On-chip memory of unknown origin.
  kUndefined = 1 << 6,
  // See ir/narrowing.h. An origin has one of these beside the kinds of the whole.
  kPart = 1 << 7,
  kMember = 1 << 8,
  // See ir/pointer_marks.h.
  kExpired = 1 << 9,
  kWatched = 1 << 10,
  kRemote = 1 << 11,  // In the shared memory of some block of the cluster.
};

struct Root {
  RootKind kind = kLookedUp;
  abi::Space space = abi::Space::Unknown;
  uint64_t sizeBytes = 0;  // Of a variable.
  llvm::Align alignment;
  uint32_t parameterIndex = 0;  // Into KernelRoots.
};

// Describes a global variable, an alloca, a by-value parameter, or a fixed part of one of those.
std::optional<Root> variableAt(const llvm::Value& value, const llvm::DataLayout& layout);

// Whether the access lies at a constant, aligned offset within a variable.
bool isPlainlyInside(const Access& access);

struct Origin {
  llvm::Value* root = nullptr;  // Null if there are several.
  uint16_t kinds = 0;           // Every RootKind that the address may have.
  abi::Space space = abi::Space::Unknown;
  // The address is its root plus a multiple of this.
  llvm::Align offsetAlignment{uint64_t{1} << 12};

  bool operator==(const Origin&) const = default;
  [[nodiscard]] bool isOnly(unsigned allowed) const { return (kinds & ~allowed) == 0; }
};

// For one function. Must not outlive a change to the pointer arithmetic that it has seen.
class PointerOrigins {
 public:
  // `roots` is null unless the function is a kernel.
  PointerOrigins(llvm::Function& function, KernelRoots* roots);

  // `space` is what an integer address points into.
  Origin originOf(llvm::Value* address, abi::Space space);
  // The same, but a root that is narrowed gives way to the origin of the whole.
  Origin wholeOriginOf(llvm::Value* address, abi::Space space);

  // Goes back over arithmetic and casts, to a root or to a phi or select that joins several.
  llvm::Value* baseOf(llvm::Value* address, abi::Space space);
  bool isJoin(llvm::Value* base, abi::Space space);
  Root rootOf(llvm::Value* root, abi::Space space);

  // Whether this reads a by-value kernel parameter that never changes.
  bool readsConstantParameter(const llvm::Instruction& instruction) const;

 private:
  struct Step {
    llvm::Value* base;
    llvm::Align offsetAlignment;
  };
  using Key = std::pair<llvm::Value*, unsigned>;

  std::optional<Step> stepBack(llvm::Value* value, abi::Space space);
  std::optional<Step> stepBackInteger(llvm::Value* value, abi::Space space);
  Step walkBack(llvm::Value* address, abi::Space space);
  bool comesFromPointer(llvm::Value* integer, abi::Space space);
  bool isLookedUpWhole(llvm::Value* value, llvm::SmallPtrSetImpl<llvm::Value*>& seen);
  void solveJoins(llvm::Value* join, abi::Space space);
  std::optional<uint32_t> parameterIndexOf(llvm::Value* pointer);

  const llvm::DataLayout& layout_;
  KernelRoots* roots_;
  llvm::SmallPtrSet<const llvm::Value*, 4> constantParameters_;
  llvm::DenseMap<Key, Step> steps_;
  llvm::DenseMap<Key, Origin> origins_;
  llvm::DenseMap<Key, bool> fromPointer_;
  llvm::DenseMap<Key, bool> joins_;
};

// The values that a phi or select chooses between.
llvm::iterator_range<llvm::Use*> joinedValues(llvm::Value* join);

}  // namespace cudamem::pass
