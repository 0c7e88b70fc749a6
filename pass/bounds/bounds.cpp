#include "bounds/bounds.h"

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicsNVPTX.h>

#include "analysis/accesses.h"
#include "analysis/cluster_addresses.h"
#include "bounds/device_library.h"
#include "ir/narrowing.h"

using namespace llvm;

namespace cudamem::pass {
namespace {

constexpr uint64_t kParameterStandIn = uint64_t{1} << 24;

BasicBlock::iterator afterAllocas(Function& function) {
  return function.getEntryBlock().getFirstNonPHIOrDbgOrAlloca();
}

// The last point that comes before every use of the lookup's parts.
Instruction* firstNeed(CallInst& lookup, const DominatorTree& tree) {
  Instruction* need = nullptr;
  for (User* part : lookup.users()) {
    for (const Use& use : part->uses()) {
      auto* user = cast<Instruction>(use.getUser());
      if (auto* phi = dyn_cast<PHINode>(user)) user = phi->getIncomingBlock(use)->getTerminator();
      need = need == nullptr ? user : tree.findNearestCommonDominator(need, user);
    }
  }
  return need;
}

}  // namespace

Value* genericAddress(IRBuilderBase& builder, Value* address, abi::Space space) {
  if (address->getType()->isIntegerTy()) {
    if (space == abi::Space::Global || space == abi::Space::Unknown) {
      return builder.CreateZExtOrTrunc(address, builder.getInt64Ty());
    }
    address = builder.CreateIntToPtr(address, builder.getPtrTy(addressSpaceOf(space)));
  }
  return builder.CreatePtrToInt(builder.CreateAddrSpaceCast(address, builder.getPtrTy()),
                                builder.getInt64Ty());
}

BoundsBuilder::BoundsBuilder(const CheckedFunction& checked, PointerOrigins& origins,
                             SiteTable& sites)
    : checked_(checked),
      origins_(origins),
      sites_(sites),
      builder_(checked.function.getContext()) {}

void BoundsBuilder::moveAfter(Value* value) {
  auto* instruction = dyn_cast<Instruction>(value);
  BasicBlock::iterator point = instruction != nullptr ? *instruction->getInsertionPointAfterDef()
                                                      : afterAllocas(checked_.function);
  while (isa<AllocaInst>(point)) ++point;
  builder_.SetInsertPoint(point->getParent(), point);
}

Value* BoundsBuilder::loadFromLaunch(uint64_t offsetBytes, unsigned bits) {
  Value*& word = launchWords_[offsetBytes];
  if (word != nullptr) return word;
  Function& function = checked_.function;
  IRBuilder<> builder(&function.getEntryBlock(), afterAllocas(function));
  Value* launch = function.getArg(function.arg_size() - 1);
  LoadInst* load = builder.CreateAlignedLoad(
      builder.getIntNTy(bits),
      builder.CreateConstInBoundsGEP1_64(builder.getInt8Ty(), launch, offsetBytes),
      Align(sizeof(uint64_t)));
  load->setNoSanitizeMetadata();
  load->setMetadata(LLVMContext::MD_invariant_load, MDNode::get(function.getContext(), {}));
  return word = load;
}

Value* BoundsBuilder::directory() {
  if (checked_.takesBounds()) return loadFromLaunch(offsetof(abi::LaunchHeader, fastDirectory));
  if (directory_ == nullptr) {
    Function& function = checked_.function;
    IRBuilder<> builder(&function.getEntryBlock(), afterAllocas(function));
    directory_ = callLibrary(builder, LibraryFunction::Directory, {});
  }
  return directory_;
}

std::optional<std::pair<Value*, Value*>> BoundsBuilder::window(const abi::WindowInfo& info) {
  const std::optional<uint32_t> index =
      checked_.takesBounds() ? checked_.roots->indexOf(info) : std::nullopt;
  if (!index) return std::nullopt;
  const uint64_t offset = sizeof(abi::LaunchHeader) +
                          checked_.roots->all().size() * sizeof(abi::Bounds) +
                          *index * sizeof(abi::Window);
  const unsigned bits = info.kind == abi::WindowKind::Address ? 64 : 32;
  return std::pair(loadFromLaunch(offset + offsetof(abi::Window, low), bits),
                   loadFromLaunch(offset + offsetof(abi::Window, high), bits));
}

Value* BoundsBuilder::launchTag() {
  if (checked_.takesBounds()) return loadFromLaunch(offsetof(abi::LaunchHeader, tag));
  if (checked_.isCallee()) {
    return checked_.function.getArg(firstAddedParameter(checked_.function));
  }
  return builder_.getInt64(abi::makeLaunchTag(checked_.kernelId, 0));
}

Value* BoundsBuilder::caller() {
  if (!checked_.isCallee()) return builder_.getInt64(0);
  return checked_.function.getArg(firstAddedParameter(checked_.function) + kCallerPart);
}

Value* BoundsBuilder::depth() {
  if (!checked_.isCallee()) return builder_.getInt64(0);
  return checked_.function.getArg(firstAddedParameter(checked_.function) + kDepthPart);
}

Value* BoundsBuilder::callerAt(const Instruction& call) {
  const Place place = framesOf(call.getDebugLoc(), checked_.options.systemFolders);
  if (all_of(place, [](const SourceFrame& frame) { return frame.isSystem; })) return caller();
  return builder_.getInt64(sites_.handleOf(sites_.addSite({.place = place})));
}

Value* BoundsBuilder::variableAddress(Value* root) {
  if (checked_.roots != nullptr && isa<Argument>(getUnderlyingObject(root)))
    return builder_.getInt64(kParameterStandIn);
  moveAfter(root);
  return genericAddress(builder_, root, abi::Space::Unknown);
}

uint32_t BoundsBuilder::variableNumber(Value* root) {
  const Root variable = origins_.rootOf(root, abi::Space::Unknown);
  const std::optional<Narrowing> part = narrowingOf(*root);
  if (!part) return sites_.addVariable(*root, variable.space, variable.sizeBytes);
  if (part->member) return sites_.addMember(*part->member, variable.space);
  Place place = framesOf(cast<Instruction>(root)->getDebugLoc(), checked_.options.systemFolders);
  erase_if(place, [](const SourceFrame& frame) { return frame.file.ends_with("/cudamem.h"); });
  return sites_.addPart(place, variable.space);
}

CallInst* quickLookupOf(Value* root) {
  if (!isa_and_nonnull<Instruction>(root)) return nullptr;
  const auto found = find_if(
      root->users(), [](const User* user) { return isCallTo(*user, LibraryFunction::Find); });
  return found != root->user_end() ? cast<CallInst>(*found) : nullptr;
}

Align alignmentTestedBy(const CallInst& quickLookup) {
  return Align(cast<ConstantInt>(quickLookup.getArgOperand(2))->getZExtValue());
}

Value* BoundsBuilder::lookUpQuickly(Value* root, Align alignment, Instruction& point) {
  builder_.SetInsertPoint(&point);
  Value* found = callLibrary(builder_, LibraryFunction::Find,
                             {directory(), root, builder_.getInt32(alignment.value())});
  return builder_.CreateIsNotNull(builder_.CreateExtractValue(found, 2));
}

BoundsValues BoundsBuilder::lookUp(Value* root, abi::Space space) {
  if (CallInst* found = quickLookupOf(root)) {
    moveAfter(found);
    return {builder_.CreateExtractValue(found, 0), builder_.CreateExtractValue(found, 1),
            builder_.getInt64(0)};
  }
  Value* table = directory();
  Value* running = launchTag();
  // The table, the launch tag and the scope are in the entry block, and so may the root be.
  Value* latest = isa<Instruction>(root) ? root : table;
  for (Value* input : {table, running, scope()}) {
    const auto* other = dyn_cast<Instruction>(input);
    const auto* sofar = cast<Instruction>(latest);
    if (other != nullptr && other->getParent() == sofar->getParent() && sofar->comesBefore(other)) {
      latest = input;
    }
  }
  moveAfter(latest);
  Value* found = callLibrary(
      builder_, LibraryFunction::Lookup,
      {table, genericAddress(builder_, root, space), scope(), running, builder_.getFalse()});
  return {builder_.CreateExtractValue(found, 0), builder_.CreateExtractValue(found, 1),
          isa<Constant>(scope()) ? builder_.getInt64(0) : builder_.CreateExtractValue(found, 2)};
}

BoundsValues BoundsBuilder::resultOf(Value* call) {
  return {builder_.CreateExtractValue(call, 0), builder_.CreateExtractValue(call, 1),
          builder_.CreateExtractValue(call, 2)};
}

BoundsValues BoundsBuilder::boundsOfExpired(CallInst& mark) {
  const BoundsValues own = follow(mark.getArgOperand(0), abi::Space::Unknown);
  const BoundsValues ended = follow(mark.getArgOperand(1), abi::Space::Unknown);
  moveAfter(&mark);
  return resultOf(callLibrary(builder_, LibraryFunction::Expire,
                              {own.base, own.size, own.variable, ended.base, ended.size}));
}

BoundsValues BoundsBuilder::boundsOfWatched(CallInst& mark) {
  const BoundsValues own = follow(mark.getArgOperand(0), abi::Space::Shared);
  moveAfter(&mark);
  return {callLibrary(builder_, LibraryFunction::Watch, {own.base, own.size}), builder_.getInt64(0),
          own.variable};
}

BoundsValues BoundsBuilder::boundsOfRemote(Value* mapping) {
  const abi::Space space = mapsSharedOffsets(*mapping) ? abi::Space::Shared : abi::Space::Unknown;
  Value* source = mappedAddressOf(*mapping);
  const BoundsValues own = follow(source, space);
  moveAfter(mapping);
  Value* distance = builder_.CreateSub(genericAddress(builder_, mapping, space),
                                       genericAddress(builder_, source, space));
  return resultOf(
      callLibrary(builder_, LibraryFunction::Map, {own.base, own.size, own.variable, distance}));
}

BoundsValues BoundsBuilder::boundsOfPart(Value* part) {
  const Narrowing narrowing = *narrowingOf(*part);
  const BoundsValues whole = follow(narrowing.pointer, abi::Space::Unknown);
  Value* name = builder_.getInt64(sites_.handleOf(variableNumber(part)));
  moveAfter(part);
  return resultOf(callLibrary(
      builder_, LibraryFunction::Narrow,
      {whole.base, whole.size, whole.variable, genericAddress(builder_, part, abi::Space::Unknown),
       narrowing.sizeBytes, name}));
}

BoundsValues BoundsBuilder::boundsOfParameter(uint32_t rootIndex) {
  const uint64_t offset = sizeof(abi::LaunchHeader) + rootIndex * sizeof(abi::Bounds);
  return {loadFromLaunch(offset + offsetof(abi::Bounds, base)),
          loadFromLaunch(offset + offsetof(abi::Bounds, size)), builder_.getInt64(0)};
}

BoundsValues BoundsBuilder::boundsOfRoot(Value* value, abi::Space space) {
  const Root root = origins_.rootOf(value, space);
  Value* zero = builder_.getInt64(0);
  switch (root.kind) {
    case kVariable:
    case kDynamicShared: {
      Value* variable = builder_.getInt64(sites_.handleOf(variableNumber(value)));
      moveAfter(value);
      Value* base = genericAddress(builder_, value, space);
      if (root.kind == kVariable) return {base, builder_.getInt64(root.sizeBytes), variable};
      Value* size = builder_.CreateZExt(
          builder_.CreateIntrinsic(Intrinsic::nvvm_read_ptx_sreg_dynamic_smem_size, {}),
          builder_.getInt64Ty());
      Value* tag = builder_.CreateSelect(
          builder_.CreateIsNull(size),
          builder_.getInt64(abi::rootBounds(0, abi::RootState::Empty).base), zero);
      return {builder_.CreateOr(base, tag), size, variable};
    }
    case kKernelParameter: {
      if (!checked_.takesBounds()) return lookUp(value, space);
      const BoundsValues bounds = boundsOfParameter(root.parameterIndex);
      rootOfSize_[bounds.size] = root.parameterIndex;
      return bounds;
    }
    case kPassed:
      return passedBounds(*value);
    case kPart:
    case kMember:
      return boundsOfPart(value);
    case kExpired:
      return boundsOfExpired(*cast<CallInst>(value));
    case kWatched:
      return boundsOfWatched(*cast<CallInst>(value));
    case kRemote:
      return boundsOfRemote(value);
    case kLookedUp:
      return lookUp(value, space);
    case kUnbounded:
    case kUndefined:
      break;
  }
  return {builder_.getInt64(abi::kAnyAddress.base), builder_.getInt64(abi::kAnyAddress.size), zero};
}

BoundsValues BoundsBuilder::boundsOfJoin(Value* join, abi::Space space) {
  if (auto* select = dyn_cast<SelectInst>(join)) {
    const BoundsValues onTrue = follow(select->getTrueValue(), space);
    const BoundsValues onFalse = follow(select->getFalseValue(), space);
    builder_.SetInsertPoint(select);
    const auto choose = [&](Value* BoundsValues::* part) {
      return onTrue.*part == onFalse.*part
                 ? onTrue.*part
                 : builder_.CreateSelect(select->getCondition(), onTrue.*part, onFalse.*part);
    };
    return {choose(&BoundsValues::base), choose(&BoundsValues::size),
            choose(&BoundsValues::variable)};
  }

  auto* phi = cast<PHINode>(join);
  const auto makePhi = [&] {
    return PHINode::Create(builder_.getInt64Ty(), phi->getNumIncomingValues(), "",
                           phi->getIterator());
  };
  PHINode* base = makePhi();
  PHINode* size = makePhi();
  const bool mayBeNamed = !isa_and_nonnull<Constant>(scope()) ||
                          (origins_.originOf(phi, space).kinds &
                           ~(kKernelParameter | kLookedUp | kUnbounded | kUndefined)) != 0;
  PHINode* variable = mayBeNamed ? makePhi() : nullptr;
  const BoundsValues result{base, size,
                            mayBeNamed ? static_cast<Value*>(variable) : builder_.getInt64(0)};
  known_[phi] = result;
  for (const Use& arm : phi->incoming_values()) {
    const BoundsValues bounds = follow(arm, space);
    BasicBlock* from = phi->getIncomingBlock(arm);
    base->addIncoming(bounds.base, from);
    size->addIncoming(bounds.size, from);
    if (mayBeNamed) variable->addIncoming(bounds.variable, from);
  }
  return result;
}

BoundsValues BoundsBuilder::boundsOf(Value* address, abi::Space space) {
  const BoundsValues bounds = follow(address, space);
  // What may be looked up is never final, so an optional pointer beside it may be null.
  if (checked_.isLean() && (origins_.originOf(address, space).kinds & kLookedUp) == 0)
    relyOn(bounds.size);
  return bounds;
}

void BoundsBuilder::relyOn(Value* size) {
  SmallVector<Value*> pending{size};
  while (!pending.empty()) {
    Value* value = pending.pop_back_val();
    if (!reliedOn_.insert(value).second) continue;
    if (const auto root = rootOfSize_.find(value); root != rootOfSize_.end()) {
      (*checked_.roots)[root->second].flags |= abi::kRootUsedByLean;
    } else if (isa<PHINode, SelectInst, ExtractValueInst, CallInst>(value)) {
      append_range(pending, cast<User>(value)->operand_values());
    }
  }
}

BoundsValues BoundsBuilder::follow(Value* address, abi::Space space) {
  Value* root = origins_.originOf(address, space).root;
  Value* key = root != nullptr ? root : origins_.baseOf(address, space);
  if (const auto known = known_.find(key); known != known_.end()) return known->second;
  const BoundsValues bounds =
      origins_.isJoin(key, space) ? boundsOfJoin(key, space) : boundsOfRoot(key, space);
  return known_[key] = bounds;
}

void sinkLookups(Function& function) {
  SmallVector<CallInst*> lookups;
  for (Instruction& instruction : instructions(function)) {
    if (isCallTo(instruction, LibraryFunction::Lookup)) {
      lookups.push_back(cast<CallInst>(&instruction));
    }
  }
  if (lookups.empty()) return;
  const DominatorTree tree(function);
  const LoopInfo loops(tree);
  for (CallInst* lookup : lookups) {
    Instruction* need = firstNeed(*lookup, tree);
    if (need == nullptr || !tree.isReachableFromEntry(need->getParent())) continue;
    while (const Loop* loop = loops.getLoopFor(need->getParent())) {
      if (loop->contains(lookup)) break;
      need = tree.getNode(loop->getHeader())->getIDom()->getBlock()->getTerminator();
    }
    lookup->moveBefore(need->getIterator());
    for (User* part : lookup->users()) cast<Instruction>(part)->moveAfter(lookup);
  }
}

}  // namespace cudamem::pass
