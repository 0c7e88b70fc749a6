// The integer dataflow behind a kernel's addresses and guards, as the pass hands it to the host.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace cudamem::proof {

// Stands for a missing node, loop or scope.
inline constexpr uint32_t kNone = ~uint32_t{0};
inline constexpr uint32_t kMaxScopeDepth = 96;
inline constexpr uint32_t kMaxRoots = 4096;

// From Add on, these mean what they do in LLVM. A condition is a value of width 1.
enum class Op : uint8_t {
  Constant,   // `immediate`, sign-extended.
  Input,      // Program::inputs[immediate].
  Shape,      // Block size x, y, z and grid size x, y, z for an `immediate` of 0 to 5.
  Unknown,    // Any value, and a new one in each iteration of loop `immediate`, which may be kNone.
  Iteration,  // How often loop `immediate` has gone round since it was entered.
  Carried,    // A value that loop `immediate` carries round: see Recurrence.
  Index,      // Any value below the operand, which is not zero. `immediate` tells them apart.
  ZExt,
  SExt,
  Trunc,
  Add,
  Sub,
  Mul,
  Shl,
  LShr,
  AShr,
  UDiv,
  SDiv,
  URem,
  SRem,
  And,
  Or,
  Xor,
  UMin,
  UMax,
  SMin,
  SMax,
  Equal,
  ULess,
  SLess,
  Select,
};

// What the optimiser takes for granted. These are never believed: a result is unknown wherever its
// promise may be broken, since later passes may compute it in another way.
enum Promise : uint8_t {
  kNoSignedWrap = 1 << 0,
  kNoUnsignedWrap = 1 << 1,
  kOperandsAgree = 1 << 2,  // nneg, disjoint, exact or samesign, whichever the operation has.
};

constexpr unsigned operandCount(Op op) {
  if (op < Op::Index) return 0;
  if (op < Op::Add) return 1;
  return op == Op::Select ? 3 : 2;
}

constexpr bool isComparison(Op op) { return op >= Op::Equal && op <= Op::SLess; }

constexpr bool scales(Op op) { return op >= Op::Mul && op <= Op::SDiv; }

// Whether a node's `immediate` is a loop.
constexpr bool namesLoop(Op op) { return op >= Op::Unknown && op <= Op::Carried; }

struct Node {
  Op op = Op::Unknown;
  uint8_t width = 0;  // 1 to 64 bits.
  uint8_t promises = 0;
  std::array<uint32_t, 3> operands{};  // Earlier nodes.
  int64_t immediate = 0;

  [[nodiscard]] std::span<const uint32_t> usedOperands() const {
    return std::span(operands).first(operandCount(op));
  }
  bool operator==(const Node&) const = default;
};

// Some bytes of a kernel parameter.
struct Input {
  // Of a pointer, a proof learns only whether it is null and its `lowBits` lowest bits.
  enum class Kind : uint8_t { Scalar, Pointer };
  Kind kind = Kind::Scalar;
  uint8_t lowBits = 0;
  uint8_t sizeBytes = 0;
  uint32_t param = 0;
  uint32_t offsetBytes = 0;

  bool operator==(const Input&) const = default;
};
inline constexpr uint8_t kMaxLowBits = 12;

// The Carried node `node` is `start` in the first iteration and then the previous one's `next`.
struct Recurrence {
  uint32_t node = kNone;
  uint32_t start = kNone;
  uint32_t next = kNone;
  // If there is one, `next` is `node` plus this loop-invariant value, and `next` makes a promise
  // only if it is the one operation between the two.
  uint32_t step = kNone;
};

struct Loop {
  uint32_t parent = kNone;     // An earlier loop.
  uint32_t iteration = kNone;  // Its Iteration node.
  uint32_t entry = kNone;      // A condition that holds if the loop is entered.
  uint32_t backedge = kNone;   // A condition that holds in each iteration but the last.
  std::vector<Recurrence> recurrences;
};

// Code that runs only if its parent does and `guard` holds, or only once `loop` has been entered.
// The first scope is the whole kernel.
struct Scope {
  uint32_t parent = kNone;  // An earlier scope.
  uint32_t guard = kNone;
  uint32_t loop = kNone;
};

struct Target {
  enum class Kind : uint8_t { Variable, DynamicShared, Root };
  Kind kind = Kind::Variable;
  uint64_t value = 0;  // A variable's size in bytes, or a root's index.
};

// Touches bytes [offset + begin, offset + end) of a target, the first of which must be aligned.
struct Access {
  uint32_t scope = 0;
  uint32_t offset = kNone;  // A 64-bit node.
  int64_t begin = 0;
  int64_t end = 0;
  uint32_t alignment = 1;
  Target target;
};

struct Program {
  std::vector<Input> inputs;
  std::vector<Node> nodes;
  std::vector<Loop> loops;
  std::vector<Scope> scopes;
  std::vector<Access> accesses;
};

std::vector<uint8_t> encode(const Program& program);

// Gives nothing unless the bytes are exactly one well-formed program.
std::optional<Program> decode(std::span<const uint8_t> bytes);

// A set of loops. Loops 64 apart share a bit, which can only cost precision.
using LoopSet = uint64_t;
constexpr LoopSet loopBit(uint32_t loop) { return LoopSet{1} << (loop % 64); }

// For each node, the loops in which it may change from one iteration to the next.
std::vector<LoopSet> findVariance(const Program& program);

}  // namespace cudamem::proof
