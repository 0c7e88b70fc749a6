#include "bounds/handle_checks.h"

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/PatternMatch.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include "bounds/device_library.h"
#include "bounds/fused_multiplies.h"
#include "bounds/guards.h"
#include "bounds/range_tests.h"
#include "device/tensor_map.h"
#include "ir/branches.h"
#include "ir/builder.h"

using namespace llvm;

namespace cudamem::pass {
namespace {

using Object = HandleAccess::Object;

struct ParameterPlace {
  unsigned param;
  uint64_t offsetBytes;
};

// The struct among a kernel's parameters that holds the map, and its offset there.
std::pair<Argument*, uint64_t> holderOf(Value* map, const Function& function) {
  using namespace PatternMatch;
  const DataLayout& layout = function.getDataLayout();
  APInt offset(64, 0);
  while (!isa<Argument>(map)) {
    const auto* step = dyn_cast<GEPOperator>(map);
    if (const APInt* added = nullptr; match(map, m_Add(m_Value(), m_APInt(added)))) {
      offset += added->sextOrTrunc(64);
    } else if (step != nullptr ? !step->accumulateConstantOffset(layout, offset)
                               : !isa<CastInst, FreezeInst>(map)) {
      return {};
    }
    map = cast<User>(map)->getOperand(0);
  }
  auto* parameter = cast<Argument>(map);
  if (!isKernel(function) || !parameter->hasByValAttr() || !offset.isIntN(32) ||
      offset.getZExtValue() + sizeof(device::TensorMap) >
          layout.getTypeAllocSize(parameter->getParamByValType())) {
    return {};
  }
  return {parameter, offset.getZExtValue()};
}

std::optional<ParameterPlace> placeAmongParameters(Value* map, const Function& function) {
  const auto [holder, offsetBytes] = holderOf(map, function);
  if (holder == nullptr || !isConstantParameter(*holder)) return std::nullopt;
  return ParameterPlace{holder->getArgNo(), offsetBytes};
}

bool writesThrough(const Use& address) {
  auto& user = *cast<Instruction>(address.getUser());
  const auto* call = dyn_cast<CallBase>(&user);
  if (call == nullptr) return user.mayWriteToMemory();
  if (!call->isInlineAsm())
    return call->mayWriteToMemory() && !call->onlyReadsMemory(address.getOperandNo());
  return any_of(accessesOf(user).list, [&](const Access& access) {
    return !access.isRead() && access.addressOperand == address.getOperandNo();
  });
}

bool seemsWritten(const Argument& parameter) {
  return anyUseOfAddress(
      parameter,
      IsaPred<GetElementPtrInst, CastInst, BinaryOperator, PHINode, SelectInst, FreezeInst>,
      writesThrough);
}

Value* runs(Instruction& instruction, const HandleAccess& access) {
  BuilderAt builder(&instruction);
  const auto& condition = access.condition;
  return condition ? builder.CreateICmp(condition->predicate, condition->left, condition->right)
                   : builder.getTrue();
}

class HandleChecker {
 public:
  HandleChecker(const CheckedFunction& checked, CheckCollector& collector, SiteTable& sites)
      : checked_(checked), collector_(collector), bounds_(collector.bounds()), sites_(sites) {}

  void check(Instruction& instruction, const HandleAccess& access, const AccessFacts& facts) {
    const uint32_t site = sites_.addSite({.place = facts.places[0],
                                          .kind = access.kind,
                                          .space = abi::Space::Global,
                                          .what = access.what});
    if (access.object == Object::TensorMap) {
      checkCopy(instruction, access, site);
      checkTile(instruction, access);
    } else if (!checked_.isLean()) {
      checkTexture(instruction, access, site);
    }
  }

 private:
  void checkCopy(Instruction& copy, const HandleAccess& access, uint32_t site) {
    BuilderAt builder(&copy);
    const std::optional<ParameterPlace> place =
        placeAmongParameters(access.handle, checked_.function);
    const std::optional<uint32_t> root =
        place && checked_.roots != nullptr
            ? checked_.roots->indexOf(place->param, place->offsetBytes)
            : std::nullopt;
    BoundsValues passed{builder.getInt64(0), builder.getInt64(0)};
    if (root) {
      abi::RootInfo& info = (*checked_.roots)[*root];
      info.flags |= access.kind == abi::AccessKind::Read ? abi::kRootRead : abi::kRootWritten;
      info.firstSite = std::min(info.firstSite, site);
      if (checked_.isLean()) return;
      if (checked_.takesBounds()) passed = bounds_.boundsOfParameter(*root);
    }
    SmallVector<Value*> arguments{genericAddress(builder, access.handle, abi::Space::Unknown),
                                  builder.getInt1(!place), passed.base, passed.size};
    for (size_t axis = 0; axis < device::kTensorRanks; ++axis)
      arguments.push_back(coordinate(builder, access, axis));
    Value* isGood =
        askIf(builder.getTrue(), copy, access, site, LibraryFunction::JudgeTile, arguments);
    if (!access.firstCoordinateArgument) return;
    Use& first = copy.getOperandUse(*access.firstCoordinateArgument);
    first = BuilderAt(&copy).CreateSelect(
        isGood, first, ConstantInt::get(first->getType(), abi::kCoordinateOutside));
  }

  void checkTile(Instruction& copy, const HandleAccess& access) {
    if (!access.tile) return;
    const std::optional<ParameterPlace> place =
        placeAmongParameters(access.handle, checked_.function);
    const auto boxBytes = [&](Builder& builder, bool isCareful) {
      return callLibrary(builder, LibraryFunction::TileBytes,
                         {genericAddress(builder, access.handle, abi::Space::Unknown),
                          builder.getInt1(isCareful), builder.getInt1(!place)});
    };
    Access tile = *access.tile;
    tile.condition = access.condition;
    tile.sizeBytes =
        place ? BuilderAt(&copy).CreateZExt(boxBytesAt(*place), tile.sizeBytes->getType())
              : valueIf(runs(copy, access), copy, tile.sizeBytes,
                        [&](Builder& running) { return boxBytes(running, false); });
    Value* isAllowed = emitIsAllowed(collector_.checkOf(tile),
                                     [&](Builder& doubting) { return boxBytes(doubting, true); });
    if (!access.isMulticast) performOnlyIf(copy, isAllowed);
  }

  // Read once, and kept in one register.
  Value* boxBytesAt(ParameterPlace place) {
    Value*& bytes = boxBytes_[{place.param, place.offsetBytes}];
    if (bytes != nullptr) return bytes;
    BasicBlock& entry = checked_.function.getEntryBlock();
    IRBuilder<> builder(&entry, entry.getFirstNonPHIOrDbgOrAlloca());
    Value* map = builder.CreatePtrAdd(checked_.function.getArg(place.param),
                                      builder.getInt64(place.offsetBytes));
    CallInst* wide = callLibrary(builder, LibraryFunction::TileBytes,
                                 {builder.CreatePtrToInt(map, builder.getInt64Ty()),
                                  builder.getFalse(), builder.getFalse()});
    wide->setDoesNotAccessMemory();
    wide->addFnAttr(Attribute::WillReturn);
    return bytes = builder.CreateTrunc(
               builder.CreateBinaryIntrinsic(Intrinsic::umin, wide, builder.getInt64(UINT32_MAX)),
               builder.getInt32Ty());
  }

  void checkTexture(Instruction& use, const HandleAccess& access, uint32_t site) {
    if (hasBadTextures_ == nullptr) {
      BasicBlock& entry = checked_.function.getEntryBlock();
      IRBuilder<> builder(&entry, entry.getFirstNonPHIOrDbgOrAlloca());
      hasBadTextures_ = callLibrary(builder, LibraryFunction::HasBadTextures, {});
    }
    BuilderAt builder(&use);
    Value* key = builder.CreateBitOrPointerCast(access.handle, builder.getInt64Ty());
    if (access.object == Object::Surface) key = builder.CreateOr(key, abi::kSurfaceKey);
    performOnlyIf(use, askIf(hasBadTextures_, use, access, site, LibraryFunction::JudgeTexture,
                             {key, coordinate(builder, access, 0)}));
  }

  static Value* coordinate(IRBuilderBase& builder, const HandleAccess& access, size_t axis) {
    return axis < access.coordinates.size()
               ? builder.CreateSExtOrTrunc(access.coordinates[axis], builder.getInt32Ty())
               : builder.getInt32(0);
  }

  // The library's answer if `isNeeded` holds and the instruction runs, and otherwise true.
  Value* askIf(Value* isNeeded, Instruction& instruction, const HandleAccess& access, uint32_t site,
               LibraryFunction which, ArrayRef<Value*> own) {
    BuilderAt builder(&instruction);
    isNeeded = builder.CreateAnd(runs(instruction, access), isNeeded);
    SmallVector<Value*> arguments{
        builder.getInt32(site),
        builder.getInt32(abi::AccessTraits(access.kind, 0, abi::kMayBeUnwritten).bits()),
        bounds_.launchTag(), bounds_.caller()};
    append_range(arguments, own);
    return valueIf(isNeeded, instruction, builder.getTrue(),
                   [&](Builder& asking) { return callLibrary(asking, which, arguments); });
  }

  const CheckedFunction& checked_;
  CheckCollector& collector_;
  BoundsBuilder& bounds_;
  SiteTable& sites_;
  Value* hasBadTextures_ = nullptr;
  DenseMap<std::pair<unsigned, uint64_t>, Value*> boxBytes_;
};

}  // namespace

void keepTensorMapsInPlace(Function& kernel) {
  for (Instruction& instruction : instructions(kernel)) {
    const std::optional<HandleAccess> access = accessesOf(instruction).byHandle;
    if (!access || access->object != Object::TensorMap) continue;
    Argument* holder = holderOf(access->handle, kernel).first;
    if (holder != nullptr && !holder->hasAttribute(kGridConstant) && !seemsWritten(*holder))
      holder->addAttr(Attribute::get(kernel.getContext(), kGridConstant));
  }
}

void findTensorMapRoots(Function& kernel, KernelRoots& roots) {
  for (Instruction& instruction : instructions(kernel)) {
    const std::optional<HandleAccess> access = accessesOf(instruction).byHandle;
    const std::optional<ParameterPlace> place = access && access->object == Object::TensorMap
                                                    ? placeAmongParameters(access->handle, kernel)
                                                    : std::nullopt;
    if (const auto root = place ? roots.indexOf(place->param, place->offsetBytes) : std::nullopt)
      roots[*root].flags |= abi::kRootOfTensorMap;
  }
}

bool usesTexture(const Accesses& accesses) {
  return accesses.byHandle && accesses.byHandle->object != Object::TensorMap;
}

void checkHandleAccesses(const CheckedFunction& checked, CheckCollector& collector,
                         const SourceMarks& marks, SiteTable& sites) {
  SmallVector<Instruction*> found;
  for (BasicBlock& block : checked.function) {
    const size_t before = found.size();
    for (Instruction& instruction : block) {
      const auto* call = dyn_cast<CallInst>(&instruction);
      if (call != nullptr && call->isInlineAsm() && accessesOf(instruction).byHandle &&
          !marks.factsOf(instruction).isExempt) {
        found.push_back(&instruction);
      }
    }
    if (found.size() != before) fuseMultiplies(block);
  }
  HandleChecker checker(checked, collector, sites);
  // Each is read afresh, since a fetch that is skipped gives the next one another operand.
  for (Instruction* instruction : found) {
    if (const std::optional<HandleAccess> access = accessesOf(*instruction).byHandle)
      checker.check(*instruction, *access, marks.factsOf(*instruction));
  }
}

}  // namespace cudamem::pass
