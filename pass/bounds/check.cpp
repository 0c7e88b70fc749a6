#include "bounds/check.h"

#include <llvm/IR/Instructions.h>
#include <llvm/IR/IntrinsicsNVPTX.h>

#include "abi/checks.h"
#include "analysis/cluster_addresses.h"

using namespace llvm;

namespace cudamem::pass {
namespace {

constexpr uint16_t kOwnBounds = kVariable | kDynamicShared;
// In Lean, the table has nothing to add to these.
constexpr uint16_t kFinalBounds =
    kOwnBounds | kKernelParameter | kUnbounded | kUndefined | kPart | kMember | kRemote;

// One arm for each of the decider's, so that the value follows it.
Value* followDecider(Instruction& decider, ArrayRef<Value*> arms) {
  if (auto* select = dyn_cast<SelectInst>(&decider)) {
    return IRBuilder<>(select).CreateSelect(select->getCondition(), arms[0], arms[1]);
  }
  PHINode* phi = PHINode::Create(arms[0]->getType(), arms.size(), "", decider.getIterator());
  for (auto [arm, from] : zip_equal(arms, cast<PHINode>(decider).blocks())) {
    // A switch may have several edges from one block, and they must agree.
    const int earlier = phi->getBasicBlockIndex(from);
    phi->addIncoming(earlier < 0 ? arm : phi->getIncomingValue(earlier), from);
  }
  return phi;
}

uint8_t flagsFromPlace(const Access& access, const AccessFacts& facts, const Origin& origin) {
  const Instruction& instruction = *access.instruction;
  const SourceFrame& frame = facts.places[0][0];
  const StringRef file = frame.isSystem ? StringRef(frame.file) : "";
  uint8_t flags = 0;
  // The rounding to a word may have been done by a caller.
  if (access.constantSize() == sizeof(uint32_t) && (origin.kinds & (kPassed | kLookedUp)) != 0 &&
      (isCompareAndSwap(instruction) ||
       (isa<CallBase>(instruction) && file.contains("/__atomic/")))) {
    flags |= abi::kEnclosingWord;
  }
  const bool isOnlyCopied = isa<LoadInst>(instruction) && facts.wasAggregate &&
                            all_of(instruction.users(), IsaPred<StoreInst>);
  // Writing a bit-field reads its neighbours.
  if (isOnlyCopied || instruction.getName().starts_with("bf.load") || file.contains("/cub/") ||
      file.contains("/thrust/")) {
    flags |= abi::kMayBeUnwritten;
  }
  // These set up a barrier, load a matrix with its padding, or use scratch memory.
  if ((origin.kinds & (kWatched | kPassed)) != 0 &&
      (access.what.ends_with("mbarrier") || access.what == "ldmatrix" ||
       file.contains("/cooperative_groups"))) {
    flags |= abi::kMayBeUnwritten;
  }
  return flags;
}

// If the back end can see that the address is local, it makes plain accesses of the atomic.
bool mayBeLocalAtomic(const Check& check) {
  return check.access.kind == abi::AccessKind::Atomic && check.access.what != "mbarrier" &&
         check.access.space == abi::Space::Unknown && check.origin.space == abi::Space::Unknown;
}

// Leaves such an atomic to the device library if it is aimed at local memory: no test passes then.
void failIfLocal(Check& check) {
  IRBuilder<> builder(check.access.instruction);
  Value* address = builder.CreateBitOrPointerCast(check.access.address(), builder.getPtrTy());
  check.bounds.size =
      builder.CreateSelect(builder.CreateIntrinsic(Intrinsic::nvvm_isspacep_local, {address}),
                           builder.getInt64(0), check.bounds.size);
  check.access.flags |= abi::kNeedsSharedOrGlobal;
  check.isFinal = false;
}

}  // namespace

Site describeSite(const Access& access, const AccessFacts& facts, abi::Space space,
                  unsigned place) {
  return {.place = facts.places[place],
          .kind = access.kind,
          .space = space != abi::Space::Unknown ? space : access.space,
          .sizeBytes = access.constantSize().value_or(0),
          .alignment = access.alignment.value(),
          .what = access.what};
}

CheckCollector::CheckCollector(const CheckedFunction& checked, const SourceMarks& marks,
                               SiteTable& sites)
    : checked_(checked),
      marks_(marks),
      sites_(sites),
      origins_(checked.function, checked.roots),
      bounds_(checked, origins_, sites),
      changes_(checked.function) {}

BasicBlock* CheckCollector::restartAt(const Instruction& point) const {
  return checked_.restart == nullptr || changes_.mayPrecede(point) ? nullptr : checked_.restart;
}

Value* distanceFromVariable(Builder& builder, Value* base, Value* variable) {
  Type* longWord = builder.getInt64Ty();
  if (base == variable) return builder.getInt64(0);
  if (base->getType()->isIntegerTy()) {
    // A narrowed variable is a generic pointer.
    if (variable->getType()->isPointerTy()) {
      variable = builder.CreatePtrToInt(
          builder.CreateAddrSpaceCast(variable, builder.getPtrTy(kSharedSpace)), base->getType());
    }
    return builder.CreateSExt(builder.CreateSub(base, variable), longWord);
  }
  return builder.CreateSub(
      builder.CreatePtrToInt(builder.CreateAddrSpaceCast(base, variable->getType()), longWord),
      builder.CreatePtrToInt(variable, longWord));
}

bool CheckCollector::needsCheck(const Access& access, const AccessFacts& facts,
                                const Origin& origin) {
  const Proved enough = checked_.isLean() ? Proved::AtLaunch : Proved::Always;
  const bool isProved = facts.provedOf(access) >= enough && (origin.kinds & kWatched) == 0;
  if (checked_.isWhollyProved || facts.isExempt || isProved) return false;
  // With no bounds to speak of, only the alignment is left to test.
  return !origin.isOnly(kUnbounded | kUndefined) || access.alignment > 1;
}

Value* CheckCollector::siteOf(const Check& check, const AccessFacts& facts, Value* variable) {
  const std::optional<PlaceChoice> choice = SourceMarks::choiceOf(*check.access.instruction, facts);
  const auto numberOf = [&](unsigned place) -> Value* {
    Site site = describeSite(check.access, facts, check.origin.space, place);
    if (check.variableAddress != nullptr) site.variable = bounds_.variableNumber(variable);
    for (const Place& other : drop_begin(facts.places)) {
      if (!choice && !other.empty()) site.others.push_back(other.front());
    }
    return ConstantInt::get(Type::getInt32Ty(checked_.function.getContext()), sites_.addSite(site));
  };
  if (!choice) return numberOf(0);
  return followDecider(*choice->decider, to_vector(map_range(choice->placeOfArm, numberOf)));
}

void CheckCollector::noteUseOfRoot(const Check& check, uint32_t rootIndex) {
  abi::RootInfo& root = (*checked_.roots)[rootIndex];
  root.flags |= check.access.isRead() ? abi::kRootRead : abi::kRootWritten;
  if (const auto* site = dyn_cast<ConstantInt>(check.site)) {
    root.firstSite = std::min<uint32_t>(root.firstSite, site->getZExtValue());
  }
}

// All blocks of a cluster have their variables in the same places, so the test needs no generic
// address. Returns the variable, or null if there may be several.
Value* CheckCollector::countFromOwnVariable(Check& check) {
  auto* mapping = cast_or_null<Instruction>(check.origin.root);
  if (mapping == nullptr) return nullptr;
  Type* type = mapping->getType();
  const abi::Space space = mapsSharedOffsets(*mapping) ? abi::Space::Shared : abi::Space::Unknown;
  Value* source = mappedAddressOf(*mapping);
  const Origin own = origins_.originOf(source, space);
  if (own.root == nullptr || !own.isOnly(kOwnBounds) || own.space != abi::Space::Shared ||
      check.access.address()->getType() != type || source->getType() != type ||
      (type->isIntegerTy() && (space != abi::Space::Shared || check.access.space != space))) {
    return nullptr;
  }
  check.bounds = bounds_.boundsOf(source, space);
  check.variableAddress = bounds_.variableAddress(own.root);
  check.baseAlignment = check.rootAlignment = origins_.rootOf(own.root, space).alignment;
  check.origin.offsetAlignment = std::min(check.origin.offsetAlignment, own.offsetAlignment);
  BuilderAt builder(mapping);
  check.rootOffset = distanceFromVariable(builder, source, own.root);
  return own.root;
}

Check CheckCollector::makeCheck(const Access& access, const AccessFacts& facts,
                                const Origin& origin) {
  Check check{.access = access,
              .origin = origin,
              .bounds = bounds_.boundsOf(access.address(), access.space),
              .boundsBuilder = &bounds_,
              .launchTag = bounds_.launchTag(),
              .caller = bounds_.caller(),
              .restart = restartAt(*access.instruction)};
  check.access.flags |= flagsFromPlace(access, facts, origin);
  const bool isLean = checked_.isLean();
  const Origin whole = origins_.wholeOriginOf(access.address(), access.space);
  const CallInst* found = quickLookupOf(whole.root);
  if (found != nullptr) check.origin.space = abi::Space::Global;
  check.restartsIfGather = checked_.restartsGathers || quickLookupOf(origin.root) != nullptr;
  check.isFinal = isLean && (found != nullptr || origin.isOnly(kFinalBounds)) &&
                  (check.access.flags & abi::kEnclosingWord) == 0 && !access.barrier;
  std::optional<uint32_t> parameter;
  if (whole.root != nullptr) {
    const Root root = origins_.rootOf(whole.root, access.space);
    check.rootAlignment = found != nullptr ? alignmentTestedBy(*found) : root.alignment;
    if (root.kind == kKernelParameter) parameter = root.parameterIndex;
    if (parameter && isLean && whole.offsetAlignment >= access.alignment) {
      uint16_t& assumed = (*checked_.roots)[*parameter].leanAlignment;
      assumed = std::max<uint16_t>(assumed, access.alignment.value());
      check.rootAlignment = access.alignment;
    }
    if (whole.root == origin.root) {
      check.rootIndex = parameter;
      if (found != nullptr || (root.kind & kOwnBounds) != 0)
        check.baseAlignment = check.rootAlignment;
    } else {
      check.rootAlignment = std::min(check.rootAlignment, whole.offsetAlignment);
    }
  }
  if (origin.root != nullptr) {
    const Root root = origins_.rootOf(origin.root, access.space);
    if ((root.kind & kOwnBounds) != 0) check.variableAddress = bounds_.variableAddress(origin.root);
    if (root.kind == kVariable) check.bounds.base = check.variableAddress;
    // No test passes, and the table then says that the variable is read-only.
    if (origin.space == abi::Space::Constant && (origin.kinds & kVariable) != 0 &&
        !access.isRead()) {
      check.bounds.size = Constant::getNullValue(check.bounds.size->getType());
      check.isFinal = false;
    }
  }
  if (mayBeLocalAtomic(check)) failIfLocal(check);
  check.site =
      siteOf(check, facts, origin.kinds == kRemote ? countFromOwnVariable(check) : origin.root);
  if (parameter) noteUseOfRoot(check, *parameter);
  return check;
}

Check CheckCollector::checkOf(const Access& access) {
  return makeCheck(access, marks_.factsOf(*access.instruction),
                   origins_.originOf(access.address(), access.space));
}

std::vector<Check> CheckCollector::collect(
    BasicBlock& block, function_ref<bool(const Access&, const Origin&)> isWanted) {
  std::vector<Check> checks;
  for (const Access& access : accessesOf(block)) {
    if (isPlainlyInside(access)) continue;
    const AccessFacts facts = marks_.factsOf(*access.instruction);
    const Origin origin = origins_.originOf(access.address(), access.space);
    if (needsCheck(access, facts, origin) && isWanted(access, origin)) {
      checks.push_back(makeCheck(access, facts, origin));
    }
  }
  return checks;
}

}  // namespace cudamem::pass
