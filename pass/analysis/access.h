// The memory that an instruction touches.
#pragma once

#include <llvm/ADT/SmallVector.h>
#include <llvm/IR/InstrTypes.h>
#include <llvm/Support/Alignment.h>

#include <optional>
#include <string>

#include "abi/checks.h"
#include "ir/address_spaces.h"

namespace cudamem::pass {

// The widest alignment that an ordinary access needs from the hardware.
inline constexpr uint64_t kMaxAlignment = 16;

inline constexpr uint64_t kMaxSimpleBytes = uint64_t{1} << 20;
inline constexpr uint32_t kWarpLanes = 32;

// An address among the operands of a PTX instruction.
struct PtxAddress {
  unsigned argument;  // Of the call.
  int64_t offsetBytes = 0;
  bool isGeneric = false;  // Whatever space the instruction names.
};

struct Access {
  llvm::Instruction* instruction = nullptr;
  unsigned addressOperand = 0;
  abi::AccessKind kind = abi::AccessKind::Read;
  llvm::Value* sizeBytes = nullptr;
  llvm::Align alignment;
  // What an integer address, or a pointer outside the generic space, points into.
  abi::Space space = abi::Space::Unknown;
  int64_t offsetBytes = 0;
  uint8_t flags = 0;  // abi::AccessFlag

  // A matrix has `rows` ranges of `sizeBytes`, each `rowStride` times `strideUnitBytes` further.
  uint32_t rows = 1;
  llvm::Value* rowStride = nullptr;
  uint32_t strideUnitBytes = 0;

  // The access happens only if this comparison holds, and only in the first `lanes` of a warp.
  struct Condition {
    llvm::CmpInst::Predicate predicate = llvm::CmpInst::ICMP_NE;
    llvm::Value* left = nullptr;
    llvm::Value* right = nullptr;
  };
  std::optional<Condition> condition;
  uint32_t lanes = kWarpLanes;
  bool isCollective = false;  // The whole warp performs it or none of it does.
  // For a bulk copy, the barrier on which its bytes are counted.
  std::optional<PtxAddress> barrier;
  std::string what;  // Names anything but a plain access in the report.

  [[nodiscard]] llvm::Value* address() const { return instruction->getOperand(addressOperand); }
  [[nodiscard]] std::optional<uint64_t> constantSize() const;
  [[nodiscard]] bool isRead() const { return kind == abi::AccessKind::Read; }
  // Of a small fixed size, and each thread's own. One with a condition may be tested as if it had
  // none, wherever a failed test only leads to an exact one.
  [[nodiscard]] bool isSimple() const;
};

// An access whose address is not in the instruction, but in the object that a handle names.
struct HandleAccess {
  enum class Object : uint8_t { TensorMap, Texture, Surface };

  Object object = Object::Texture;
  abi::AccessKind kind = abi::AccessKind::Read;
  llvm::Value* handle = nullptr;
  llvm::SmallVector<llvm::Value*, 5> coordinates;   // Empty unless they are integers.
  std::optional<unsigned> firstCoordinateArgument;  // If the instruction has no other use for it.
  std::optional<Access::Condition> condition;
  std::string what;
  // The shared side of a tensor copy. Only the map knows its size, which is zero here.
  std::optional<Access> tile;
  bool isMulticast = false;  // Other blocks wait for it, so it cannot be left out.
};

// An operand of wgmma that lies in shared memory.
struct SharedMatrix {
  llvm::Value* descriptor = nullptr;  // An i64.
  // How many groups of eight rows are known to follow each other at the descriptor's stride.
  uint32_t groups = 1;
};

struct Accesses {
  llvm::SmallVector<Access, 2> list;
  std::optional<HandleAccess> byHandle;
  llvm::SmallVector<SharedMatrix, 0> matrices;
  std::string uncheckedReason;  // Not empty if the instruction also touches memory beyond these.
};

}  // namespace cudamem::pass
