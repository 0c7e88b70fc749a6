#include "analysis/ptx_instructions.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringSwitch.h>

#include <array>

#include "abi/checks.h"
#include "ptx/instructions.h"
#include "ptx/operands.h"

using namespace llvm;

namespace cudamem::pass {
namespace {

using abi::AccessKind;

constexpr uint64_t kMatrixRowBytes = 16;
constexpr uint32_t kRowsPerMatrix = 8;
constexpr uint64_t kBulkAlignment = 16;
constexpr uint64_t kBarrierBytes = 8;
constexpr uint64_t kTensorMapBytes = 128;
constexpr uint64_t kTileAlignment = 128;

class Reader {
 public:
  Reader(CallBase& call, const ptx::Statement& statement, const PtxOperands& operands,
         Accesses& result)
      : call_(call),
        statement_(statement),
        operands_(operands),
        result_(result),
        spaces_(ptx::spacesOf(statement)) {}

  void read() {
    const StringRef name = statement_.opcode[0];
    if (is_contained({"prefetch", "prefetchu", "applypriority", "fence", "createpolicy"}, name) ||
        statement_.has("prefetch")) {
      return;  // These never fault.
    }
    if (name == "ld" || name == "ldu") {
      addScalar(1, AccessKind::Read);
    } else if (name == "st" && !statement_.has("bulk")) {
      addScalar(0, AccessKind::Write);
    } else if (name == "atom" || name == "red") {
      addScalar(name == "atom" ? 1 : 0, AccessKind::Atomic);
    } else if (name == "mbarrier" || (name == "cp" && statement_.has("mbarrier"))) {
      addBarrier();
    } else if (name == "cp" && !statement_.has("tensor") && !statement_.has("cp_mask") &&
               !statement_.has("bytemask")) {
      statement_.has("bulk") ? addBulkCopy() : addAsyncCopy();
    } else if (name == "ldmatrix" || name == "stmatrix") {
      addMatrixRow(name == "ldmatrix");
    } else if (name == "wmma") {
      addFragment();
    } else if (name == "cp" && statement_.has("tensor")) {
      addTensorCopy();
    } else if (name == "wgmma") {
      addMatrices();
    } else if (name == "tensormap") {
      addMapChange();
    } else if (is_contained({"tex", "tld4", "suld", "sust", "sured"}, name)) {
      addTexture();
    } else if (name == "txq" || name == "suq") {
      return;  // These read only the object.
    } else {
      result_.uncheckedReason = "we do not know what " + instructionName() + " touches";
    }
  }

 private:
  [[nodiscard]] std::string instructionName() const {
    const ArrayRef<std::string> opcode = statement_.opcode;
    if (opcode[0] == "wmma") return statement_.has("load") ? "wmma.load" : "wmma.store";
    if (opcode[0] != "cp") return opcode[0];
    return join(opcode.take_while([](StringRef part) {
      return is_contained({"cp", "reduce", "async", "bulk", "tensor", "mbarrier"}, part);
    }),
                ".");
  }

  Value* constant(uint64_t value) const {
    return ConstantInt::get(Type::getInt64Ty(call_.getContext()), value);
  }

  // Returns null, and notes the reason, if the access cannot be checked.
  Access* add(size_t operand, StringRef spaceName, AccessKind kind, Value* sizeBytes,
              uint64_t alignment) {
    const std::optional<PtxAddress> address = operands_.address(operand);
    Type* type = address ? call_.getArgOperand(address->argument)->getType() : nullptr;
    const bool isPointer = type != nullptr && type->isPointerTy();
    if (isPointer && type->getPointerAddressSpace() == kClusterSpace) {
      result_.uncheckedReason = "it may reach another block's shared memory";
      return nullptr;
    }
    if (spaceName.starts_with("param")) return nullptr;
    if (!address || sizeBytes == nullptr || !type->isIntOrPtrTy() ||
        !sizeBytes->getType()->isIntegerTy() || !isPowerOf2_64(alignment)) {
      result_.uncheckedReason = "its address or size is computed in the inline PTX";
      return nullptr;
    }
    abi::Space space = StringSwitch<abi::Space>(address->isGeneric ? "" : spaceName)
                           .Case("global", abi::Space::Global)
                           .StartsWith("shared", abi::Space::Shared)
                           .Case("local", abi::Space::Local)
                           .Case("const", abi::Space::Constant)
                           .Default(abi::Space::Unknown);
    if (isPointer && !call_.isInlineAsm()) {
      space = spaceOf(type->getPointerAddressSpace());
    } else if (isPointer ? space != abi::Space::Global && space != abi::Space::Unknown
                         : !type->isIntegerTy(64) && space != abi::Space::Shared) {
      result_.uncheckedReason = "its address has another type than its space calls for";
      return nullptr;
    }
    result_.list.push_back({.instruction = &call_,
                            .addressOperand = address->argument,
                            .kind = kind,
                            .sizeBytes = sizeBytes,
                            .alignment = Align(alignment),
                            .space = space,
                            .offsetBytes = address->offsetBytes});
    return &result_.list.back();
  }

  Access* addNamed(size_t operand, size_t spaceIndex, AccessKind kind, Value* sizeBytes,
                   uint64_t alignment) {
    Access* access = add(operand, spaceIndex < spaces_.size() ? spaces_[spaceIndex] : "", kind,
                         sizeBytes, alignment);
    if (access != nullptr) access->what = instructionName();
    return access;
  }

  void addScalar(size_t operand, AccessKind kind) {
    uint64_t bits = 0;
    uint64_t lanes = 1;
    for (const StringRef part : drop_begin(statement_.opcode)) {
      if (ptx::bitsOfType(part) != 0) bits = ptx::bitsOfType(part);
      if (is_contained({"v2", "v4", "v8"}, part)) lanes = part[1] - '0';
    }
    const uint64_t bytes = lanes * bits / 8;
    add(operand, spaces_.empty() ? "" : spaces_[0], kind, constant(bytes), bytes);
  }

  void addBarrier() {
    const bool returnsFirst = call_.isInlineAsm() && !statement_.operands[0].starts_with("[");
    addNamed(returnsFirst ? 1 : 0, 0, AccessKind::Atomic, constant(kBarrierBytes), kBarrierBytes);
  }

  void addAsyncCopy() {
    const auto* size = dyn_cast_or_null<ConstantInt>(operands_.value(2));
    uint64_t bytes = size != nullptr ? size->getZExtValue() : 0;
    if (!call_.isInlineAsm()) {
      bytes = statement_.has("16") ? 16 : statement_.has("8") ? 8 : 4;
    }
    // The source may be shorter, or not read at all. A cache policy comes last.
    const bool hasSourceSize = operands_.size() > (statement_.has("L2::cache_hint") ? 4 : 3);
    Value* sourceBytes = hasSourceSize ? operands_.value(3) : constant(bytes);
    if (sourceBytes != nullptr && sourceBytes->getType()->isIntegerTy(1)) sourceBytes = nullptr;
    addNamed(1, 1, AccessKind::Read, sourceBytes, bytes);
    addNamed(0, 0, AccessKind::Write, constant(bytes), bytes);
  }

  void addBulkCopy() {
    if (!call_.isInlineAsm()) spaces_.clear();
    if (statement_.has("multicast::cluster")) {
      result_.uncheckedReason = "other blocks would wait for ever if we left this copy out";
      return;
    }
    Value* bytes = operands_.value(2);
    addNamed(1, 1, AccessKind::Read, bytes, kBulkAlignment);
    addNamed(0, 0, statement_.has("reduce") ? AccessKind::Atomic : AccessKind::Write, bytes,
             kBulkAlignment);
    for (Access& access : result_.list) access.barrier = operands_.address(3);
  }

  HandleAccess* addByHandle(HandleAccess::Object object, AccessKind kind) {
    result_.byHandle = operands_.handleAndCoordinates();
    if (!result_.byHandle) {
      result_.uncheckedReason = "we cannot tell which object this " + instructionName() + " uses";
      return nullptr;
    }
    result_.byHandle->object = object;
    result_.byHandle->kind = kind;
    result_.byHandle->what = instructionName();
    return &*result_.byHandle;
  }

  void addTensorCopy() {
    const bool isWrite = !spaces_.empty() && spaces_[0] == "global";
    HandleAccess* copy =
        addByHandle(HandleAccess::Object::TensorMap, statement_.has("reduce") ? AccessKind::Atomic
                                                     : isWrite                ? AccessKind::Write
                                                                              : AccessKind::Read);
    const bool isTile = none_of(statement_.opcode, [](StringRef part) {
      return part.starts_with("im2col") || part.starts_with("tile::");
    });
    if (copy != nullptr && (!isTile || copy->coordinates.empty())) {
      result_ = {.uncheckedReason = "we know only the copies of plain tiles"};
    } else if (copy != nullptr && addNamed(isWrite ? 1 : 0, isWrite ? 1 : 0,
                                           isWrite ? AccessKind::Read : AccessKind::Write,
                                           constant(0), kTileAlignment) != nullptr) {
      copy->tile = result_.list.pop_back_val();
      copy->tile->flags = abi::kMayBeUnwritten;
      copy->isMulticast = statement_.has("multicast::cluster");
      if (!isWrite && !copy->isMulticast) copy->tile->barrier = operands_.address(2);
    }
  }

  void addMapChange() {
    const bool isCopy = statement_.has("cp_fenceproxy");
    if (isCopy) addNamed(1, 1, AccessKind::Read, constant(kTensorMapBytes), kBulkAlignment);
    addNamed(0, 0, AccessKind::Write, constant(kTensorMapBytes), kBulkAlignment);
    for (Access& access : result_.list) {
      access.isCollective = isCopy;
      access.flags = abi::kMayBeUnwritten;
    }
  }

  void addTexture() {
    const StringRef name = statement_.opcode[0];
    HandleAccess* use = addByHandle(
        name.starts_with("su") ? HandleAccess::Object::Surface : HandleAccess::Object::Texture,
        name == "sust"    ? AccessKind::Write
        : name == "sured" ? AccessKind::Atomic
                          : AccessKind::Read);
    if (use != nullptr && statement_.opcode.back() != "s32") use->coordinates.clear();
  }

  void addMatrixRow(bool isLoad) {
    Access* access = addNamed(isLoad ? 1 : 0, 0, isLoad ? AccessKind::Read : AccessKind::Write,
                              constant(kMatrixRowBytes), kMatrixRowBytes);
    if (access == nullptr) return;
    const uint32_t matrices = statement_.has("x4") ? 4 : statement_.has("x2") ? 2 : 1;
    access->lanes = matrices * kRowsPerMatrix * (statement_.has("m16n16") ? 2 : 1);
    access->isCollective = true;
  }

  // From a qualifier such as m16n8k16.
  [[nodiscard]] std::array<uint32_t, 3> shape() const {
    uint32_t m = 0;
    uint32_t n = 0;
    uint32_t k = 0;
    for (StringRef part : statement_.opcode) {
      static_cast<void>(part.consume_front("m") && !part.consumeInteger(10, m) &&
                        part.consume_front("n") && !part.consumeInteger(10, n) &&
                        part.consume_front("k") && !part.consumeInteger(10, k));
    }
    return {m, n, k};
  }

  void addMatrices() {
    // Only halves can be transposed, as the last operands say: A's if it is in memory, then B's.
    const StringRef type = statement_.opcode.back();
    for (const size_t operand : {1, 2}) {
      if (operand >= operands_.size() || statement_.operands[operand].starts_with("{")) continue;
      Value* descriptor = operands_.value(operand);
      if (descriptor == nullptr || !descriptor->getType()->isIntegerTy(64) ||
          !statement_.predicate.empty()) {
        result_.uncheckedReason = "we cannot tell which matrix this wgmma reads";
        continue;
      }
      const auto* transposes =
          dyn_cast_or_null<ConstantInt>(operands_.value(operands_.size() + operand - 3));
      const bool isByRows =
          !type.ends_with("f16") || (transposes != nullptr && transposes->isZero());
      result_.matrices.push_back(
          {descriptor, isByRows ? std::max(shape()[operand - 1] / kRowsPerMatrix, 1U) : 1});
    }
  }

  void addFragment() {
    const auto [m, n, k] = shape();
    uint32_t bits = 0;
    for (const StringRef part : statement_.opcode) {
      if (ptx::bitsOfType(part) != 0) bits = ptx::bitsOfType(part);
    }
    uint32_t rows = statement_.has("b") ? k : m;
    uint32_t columns = statement_.has("a") ? k : n;
    if (statement_.has("col")) std::swap(rows, columns);
    const bool isLoad = statement_.has("load");
    Value* stride = operands_.size() > 2 ? operands_.value(2) : constant(columns);
    if (rows == 0 || bits == 0 || stride == nullptr || (bits < 8 && !isa<ConstantInt>(stride))) {
      result_.uncheckedReason = "we cannot tell the stride of this " + instructionName();
      return;
    }
    // The documented alignment is 32 bytes, but the hardware asks only for a word.
    Access* access = addNamed(isLoad ? 1 : 0, 0, isLoad ? AccessKind::Read : AccessKind::Write,
                              constant(columns * bits / 8), std::max(bits / 8, 2U));
    if (access == nullptr) return;
    access->rows = rows;
    access->rowStride =
        bits < 8 ? constant(cast<ConstantInt>(stride)->getZExtValue() * bits / 8) : stride;
    access->strideUnitBytes = std::max(bits / 8, 1U);
    access->isCollective = true;
    access->flags = abi::kMayBeUnwritten;
  }

  CallBase& call_;
  const ptx::Statement& statement_;
  const PtxOperands& operands_;
  Accesses& result_;
  SmallVector<StringRef, 2> spaces_;
};

}  // namespace

void addPtxInstructionAccesses(CallBase& call, const ptx::Statement& statement,
                               const PtxOperands& operands, Accesses& result) {
  Reader(call, statement, operands, result).read();
}

std::optional<CmpInst::Predicate> comparisonOf(const ptx::Statement& setp) {
  const auto predicate = StringSwitch<CmpInst::Predicate>(setp.opcode[1])
                             .Case("eq", CmpInst::ICMP_EQ)
                             .Case("ne", CmpInst::ICMP_NE)
                             .Cases({"lt", "lo"}, CmpInst::ICMP_ULT)
                             .Cases({"le", "ls"}, CmpInst::ICMP_ULE)
                             .Cases({"gt", "hi"}, CmpInst::ICMP_UGT)
                             .Cases({"ge", "hs"}, CmpInst::ICMP_UGE)
                             .Default(CmpInst::BAD_ICMP_PREDICATE);
  if (predicate == CmpInst::BAD_ICMP_PREDICATE) return std::nullopt;
  return setp.opcode[2].starts_with("s") ? ICmpInst::getSignedPredicate(predicate) : predicate;
}

}  // namespace cudamem::pass
