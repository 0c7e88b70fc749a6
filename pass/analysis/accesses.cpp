#include "analysis/accesses.h"

#include <llvm/ADT/DenseMap.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/PatternMatch.h>

#include <algorithm>
#include <map>

#include "abi/checks.h"
#include "analysis/ptx_accesses.h"

using namespace llvm;

namespace cudamem::pass {
namespace {

constexpr char kUnwrittenMetadata[] = "cudamem.unwritten";

Access makeAccess(Instruction& instruction, unsigned operand, abi::AccessKind kind, Value* size,
                  MaybeAlign declared) {
  uint64_t alignment = std::min(declared.valueOrOne().value(), kMaxAlignment);
  if (const auto* bytes = dyn_cast<ConstantInt>(size); bytes != nullptr && !bytes->isZero()) {
    alignment = std::min(alignment, bit_floor(bytes->getZExtValue()));
  }
  return {.instruction = &instruction,
          .addressOperand = operand,
          .kind = kind,
          .sizeBytes = size,
          .alignment = Align(alignment),
          .space = spaceOf(instruction.getOperand(operand)->getType()->getPointerAddressSpace())};
}

Access makeAccess(Instruction& instruction, unsigned operand, abi::AccessKind kind, Type* type,
                  MaybeAlign declared) {
  const uint64_t bytes = instruction.getDataLayout().getTypeStoreSize(type);
  return makeAccess(instruction, operand, kind,
                    ConstantInt::get(Type::getInt64Ty(type->getContext()), bytes), declared);
}

void addCallAccesses(CallBase& call, Accesses& result) {
  if (auto* intrinsic = dyn_cast<MemIntrinsic>(&call)) {
    if (auto* transfer = dyn_cast<MemTransferInst>(intrinsic)) {
      result.list.push_back(makeAccess(call, 1, abi::AccessKind::Read, transfer->getLength(),
                                       transfer->getSourceAlign()));
    }
    result.list.push_back(makeAccess(call, 0, abi::AccessKind::Write, intrinsic->getLength(),
                                     intrinsic->getDestAlign()));
    return;
  }
  if (call.isInlineAsm()) return addInlinePtxAccesses(call, result);
  if (isa<IntrinsicInst>(call)) return addIntrinsicAccesses(call, result);
  for (unsigned operand = 0; operand < call.arg_size(); ++operand) {
    if (!call.isByValArgument(operand)) continue;
    result.list.push_back(makeAccess(call, operand, abi::AccessKind::Read,
                                     call.getParamByValType(operand), call.getParamAlign(operand)));
  }
}

// Atomics on a byte or a half are made of atomics on the word around it.
bool isRoundedDownToWord(Value* address) {
  using namespace PatternMatch;
  while (match(address, m_CombineOr(m_IntToPtr(m_Value()), m_PtrToInt(m_Value()))) ||
         isa<AddrSpaceCastInst>(address)) {
    address = cast<User>(address)->getOperand(0);
  }
  const auto wordMask = m_CheckedInt(
      [](const APInt& mask) { return mask.getSExtValue() == -4 || mask.getSExtValue() == -3; });
  const auto lowBits = m_CheckedInt([](const APInt& mask) { return mask == 2 || mask == 3; });
  return match(address, m_And(m_Value(), wordMask)) ||
         match(address, m_Intrinsic<Intrinsic::ptrmask>(m_Value(), wordMask)) ||
         match(address, m_PtrAdd(m_Value(), m_Neg(m_And(m_PtrToInt(m_Value()), lowBits))));
}

// A float4 is four scalar accesses here, of which only the first tells that it becomes one.
void raiseAlignmentOfFusedAccesses(MutableArrayRef<Access> accesses) {
  using Key = std::pair<const Value*, unsigned>;
  DenseMap<Key, std::map<int64_t, int64_t>> endsByOffset;
  SmallVector<std::tuple<Access*, Key, int64_t>> scalars;
  for (Access& access : accesses) {
    if (!isa<LoadInst, StoreInst>(access.instruction)) continue;
    const DataLayout& layout = access.instruction->getDataLayout();
    APInt offset(layout.getIndexTypeSizeInBits(access.address()->getType()), 0);
    const Key key{access.address()->stripAndAccumulateConstantOffsets(layout, offset, true),
                  access.instruction->getOpcode()};
    int64_t& end = endsByOffset[key][offset.getSExtValue()];
    end = offset.getSExtValue() + static_cast<int64_t>(*access.constantSize());
    scalars.emplace_back(&access, key, offset.getSExtValue());
  }
  for (auto [access, key, offset] : scalars) {
    const uint64_t declared =
        std::min(getLoadStoreAlignment(access->instruction).value(), kMaxAlignment);
    const auto& ends = endsByOffset[key];
    const int64_t end =
        std::prev(ends.lower_bound(offset + static_cast<int64_t>(declared)))->second;
    access->alignment = Align(std::min(declared, PowerOf2Ceil(std::max<int64_t>(end - offset, 1))));
  }
}

}  // namespace

Accesses accessesOf(Instruction& instruction) {
  Accesses result;
  if (instruction.hasMetadata(LLVMContext::MD_nosanitize)) return result;
  if (auto* load = dyn_cast<LoadInst>(&instruction)) {
    result.list.push_back(makeAccess(*load, LoadInst::getPointerOperandIndex(),
                                     abi::AccessKind::Read, load->getType(), load->getAlign()));
  } else if (auto* store = dyn_cast<StoreInst>(&instruction)) {
    result.list.push_back(makeAccess(*store, StoreInst::getPointerOperandIndex(),
                                     abi::AccessKind::Write, store->getValueOperand()->getType(),
                                     store->getAlign()));
  } else if (auto* update = dyn_cast<AtomicRMWInst>(&instruction)) {
    result.list.push_back(makeAccess(*update, AtomicRMWInst::getPointerOperandIndex(),
                                     abi::AccessKind::Atomic, update->getType(),
                                     update->getAlign()));
  } else if (auto* exchange = dyn_cast<AtomicCmpXchgInst>(&instruction)) {
    result.list.push_back(
        makeAccess(*exchange, AtomicCmpXchgInst::getPointerOperandIndex(), abi::AccessKind::Atomic,
                   exchange->getCompareOperand()->getType(), exchange->getAlign()));
  } else if (auto* call = dyn_cast<CallBase>(&instruction)) {
    addCallAccesses(*call, result);
  }
  erase_if(result.list, [](const Access& access) { return access.constantSize() == 0; });
  for (Access& access : result.list) {
    if (access.constantSize() == sizeof(uint32_t) && isRoundedDownToWord(access.address())) {
      access.flags |= abi::kEnclosingWord;
    }
    if (instruction.hasMetadata(kUnwrittenMetadata)) access.flags |= abi::kMayBeUnwritten;
  }
  return result;
}

std::optional<Access> loadOf(Instruction& instruction) {
  if (instruction.getType()->isVoidTy() || instruction.use_empty()) return std::nullopt;
  const auto* call = dyn_cast<CallBase>(&instruction);
  if (!isa<LoadInst>(instruction) && (call == nullptr || !call->isInlineAsm())) return std::nullopt;
  const Accesses accesses = accessesOf(instruction);
  if (accesses.list.size() != 1 || !accesses.list[0].isRead()) return std::nullopt;
  return accesses.list[0];
}

bool isCompareAndSwap(const Instruction& instruction) {
  const auto* call = dyn_cast<CallBase>(&instruction);
  return isa<AtomicCmpXchgInst>(instruction) || (call != nullptr && inlinePtxSays(*call, "cas"));
}

void allowUnwrittenBytes(Instruction& read) {
  read.setMetadata(kUnwrittenMetadata, MDNode::get(read.getContext(), {}));
}

SmallVector<Access, 0> accessesOf(BasicBlock& block) {
  SmallVector<Access, 0> accesses;
  for (Instruction& instruction : block) append_range(accesses, accessesOf(instruction).list);
  raiseAlignmentOfFusedAccesses(accesses);
  return accesses;
}

bool mustStayConverged(const Instruction& instruction) {
  if (isa<AllocaInst>(instruction) || instruction.getType()->isTokenTy()) return true;
  const auto* call = dyn_cast<CallBase>(&instruction);
  if (call == nullptr) return false;
  if (call->isInlineAsm()) return inlinePtxMustStayConverged(*call);
  if (isa<IntrinsicInst>(call)) return call->isConvergent() || call->cannotDuplicate();
  return call->isConvergent() || !call->doesNotAccessMemory();
}

}  // namespace cudamem::pass
