#include "bounds/restarts.h"

#include <llvm/ADT/MapVector.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/IntrinsicsNVPTX.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/Cloning.h>
#include <llvm/Transforms/Utils/Local.h>

#include "analysis/accesses.h"
#include "analysis/endless_loops.h"
#include "analysis/first_changes.h"
#include "bounds/early_loads.h"
#include "bounds/fused_multiplies.h"
#include "bounds/scopes.h"
#include "bounds/traps.h"
#include "ir/branches.h"
#include "ir/checked_calls.h"
#include "ir/functions.h"

using namespace llvm;

namespace cudamem::pass {
namespace {

constexpr unsigned kMaxUniformDepth = 12;
// The fallback's frame lies on top of the kernel's, and CUDA reserves 1 KiB for each thread. More
// would take memory for every thread that the device can hold.
constexpr uint64_t kMostCopiedBytes = 512;
constexpr size_t kMostSeparations = 48;

bool meetsOtherThreads(const Instruction& instruction) {
  return instruction.isVolatile() ||
         (isa<CallBase>(instruction) && mustStayConverged(instruction) && !isTrap(instruction));
}

bool isSameInWholeBlock(const Value* value, unsigned depth = 0) {
  const auto* instruction = dyn_cast<Instruction>(value);
  if (instruction == nullptr) return true;
  if (const auto* call = dyn_cast<CallBase>(instruction)) {
    const StringRef name = call->getCalledOperand()->getName();
    return name.starts_with("llvm.nvvm.read.ptx.sreg.") &&
           (name.contains("ctaid.") || name.contains(".ntid."));
  }
  return isa<LoadInst, GetElementPtrInst, CastInst, BinaryOperator, CmpInst, SelectInst,
             FreezeInst>(instruction) &&
         depth < kMaxUniformDepth &&
         all_of(
             instruction->operand_values(),
             [&](const Value* operand) { return isSameInWholeBlock(operand, depth + 1); });
}

// The address of a grid constant may matter, as a tensor map's does.
bool canBeCopied(const Argument& parameter) {
  return !parameter.hasAttribute(kGridConstant) ||
         !anyUseOfAddress(parameter, IsaPred<GetElementPtrInst, AddrSpaceCastInst>,
                          [](const Use& use) { return !isa<LoadInst>(use.getUser()); });
}

uint64_t copiedBytesOf(const Function& kernel) {
  const DataLayout& layout = kernel.getDataLayout();
  uint64_t bytes = 0;
  for (const Argument& parameter : kernel.args())
    bytes += parameter.getPassPointeeByValueCopySize(layout);
  for (const Instruction& instruction : instructions(kernel)) {
    if (const auto* variable = dyn_cast<AllocaInst>(&instruction))
      bytes += variable->getAllocationSize(layout).value_or(TypeSize::getFixed(UINT32_MAX));
  }
  return bytes;
}

bool canCallItself(const Function& kernel) {
  // The quick lookup does not know the device's heap, so every thread would begin again.
  const Function* allocate = kernel.getParent()->getFunction("malloc");
  const bool usesHeap =
      allocate != nullptr && any_of(allocate->users(), [](const User* user) {
        const auto* call = dyn_cast<CallInst>(user);
        return call == nullptr || !call->getFunction()->getName().starts_with("__cudamem_");
      });
  return !usesHeap && all_of(kernel.args(), canBeCopied) &&
         copiedBytesOf(kernel) <= kMostCopiedBytes &&
         none_of(instructions(kernel), [](const Instruction& instruction) {
           const auto* call = dyn_cast<CallInst>(&instruction);
           if (call == nullptr || call->isInlineAsm()) return false;
           const Function* callee = call->getCalledFunction();
           return callee == nullptr || isCheckedVersion(*callee);
         });
}

// An early load's address must lie outside the bounds of a write that it has overtaken.
struct Separation {
  LoadInst* load;
  Access write;
};

struct Tests {
  SmallVector<Value*> lookups;
  SmallVector<Separation, 0> separations;
};
// By the instruction that they come before.
using Plan = MapVector<Instruction*, Tests>;

class Planner {
 public:
  explicit Planner(Function& kernel)
      : kernel_(kernel), tree_(kernel), loops_(tree_), changes_(kernel) {
    for (Instruction& instruction : instructions(kernel)) {
      if (meetsOtherThreads(instruction)) meeting_ = earlier(meeting_, &instruction);
    }
  }

  [[nodiscard]] bool threadsMeet() const { return meeting_ != nullptr; }

  // What every access through a planned root needs of it.
  [[nodiscard]] Align alignmentOf(const Value* root) const { return alignments_.lookup(root); }

  // A loop that skipped reads could make endless needs no watch if none is skipped in it.
  [[nodiscard]] bool hasEarlySearch() const {
    return !threadsMeet() && any_of(loopsThatFaultsMayKeepGoing(kernel_), [&](BasicBlock* header) {
      return !changes_.mayPrecede(*header);
    });
  }

  // None if a root has no such place, or if there is nothing to gain.
  std::optional<Plan> plan(PointerOrigins& origins, const SourceMarks& marks,
                           const Overtaking& overtaking = {}) {
    MapVector<Instruction*, Instruction*> needs;
    for (Instruction& instruction : instructions(kernel_)) {
      for (const Access& access : accessesOf(instruction).list) {
        const Origin origin = origins.wholeOriginOf(access.address(), access.space);
        if ((origin.kinds & kLookedUp) == 0 || marks.factsOf(instruction).isExempt) continue;
        auto* root = dyn_cast_or_null<Instruction>(origin.root);
        if (root == nullptr || root->getType() != PointerType::get(kernel_.getContext(), 0) ||
            (access.space != abi::Space::Unknown && access.space != abi::Space::Global)) {
          return std::nullopt;
        }
        needs[root] = earlier(needs[root], &instruction);
        const Align needed =
            origin.offsetAlignment >= access.alignment ? access.alignment : Align(1);
        Align& least = alignments_.try_emplace(root, needed).first->second;
        least = std::min(least, needed);
      }
    }
    if (needs.empty() && !hasEarlySearch()) return std::nullopt;
    const Succession together(kernel_, tree_);
    Plan plan;
    DenseMap<const Value*, Instruction*> lookups;
    for (const auto& [root, need] : needs) {
      Instruction* point = pointFor(*root, need);
      if (point == nullptr) return std::nullopt;
      // The loads of lookups overlap unless a branch comes between them.
      if (!plan.empty()) {
        const auto& [last, tests] = plan.back();
        if (together.holds(*last, *point) && tree_.dominates(last, point) &&
            tests.lookups.size() < kMostLookupsAtOnce && tree_.dominates(root, last)) {
          point = last;
        }
      }
      plan[lookups[root] = point].lookups.push_back(root);
    }
    return separate(overtaking, origins, lookups, plan) ? std::optional(plan) : std::nullopt;
  }

 private:
  bool separate(const Overtaking& overtaking, PointerOrigins& origins,
                const DenseMap<const Value*, Instruction*>& lookups, Plan& plan) const {
    DenseSet<std::pair<const Value*, const Value*>> pairs;
    for (const Access& write : overtaking.writes) {
      const Origin origin = origins.wholeOriginOf(write.address(), write.space);
      if (origin.space == abi::Space::Shared || origin.space == abi::Space::Local) continue;
      Instruction* lookup = lookups.lookup(origin.root);
      const bool isKnownAtOnce = origin.root != nullptr && (origin.kinds == kKernelParameter ||
                                                            isa<GlobalVariable>(origin.root));
      if (lookup == nullptr && !isKnownAtOnce) return false;
      for (LoadInst* load : overtaking.loads) {
        // If not, the write cannot have come before the load's old place.
        if (!tree_.dominates(load, write.instruction) || !pairs.insert({load, origin.root}).second)
          continue;
        Instruction* point =
            lookup != nullptr && tree_.dominates(load, lookup) ? lookup : load->getNextNode();
        if (meeting_ != nullptr && (!isSameInWholeBlock(load) || earlier(meeting_, point) != point))
          return false;
        if (steersLoadBefore(*load, *point, overtaking.loads)) return false;
        plan[point].separations.push_back({load, write});
      }
    }
    return pairs.size() <= kMostSeparations;
  }

  // Until its test, a value may be one that the thread would never have used as an address.
  bool steersLoadBefore(Instruction& value, const Instruction& point,
                        ArrayRef<LoadInst*> earlyLoads) const {
    SmallSetVector<Instruction*, 8> steered;
    steered.insert(&value);
    for (size_t next = 0; next < steered.size(); ++next) {
      for (User* user : steered[next]->users()) {
        auto* instruction = cast<Instruction>(user);
        if (instruction == &point || tree_.dominates(&point, instruction)) continue;
        if (is_contained(earlyLoads, instruction)) return true;
        steered.insert(instruction);
      }
    }
    return false;
  }

  Instruction* earlier(Instruction* first, Instruction* second) const {
    return first == nullptr ? second : tree_.findNearestCommonDominator(first, second);
  }

  Instruction* endOfDominator(const BasicBlock* block) const {
    return tree_.getNode(block)->getIDom()->getBlock()->getTerminator();
  }

  // As late as may be, since a loaded pointer is often null and then not followed.
  Instruction* pointFor(Instruction& root, Instruction* point) const {
    // Threads that will meet must all be in one copy of the kernel.
    if (meeting_ != nullptr && !isSameInWholeBlock(&root)) return nullptr;
    point = earlier(meeting_, point);
    while (tree_.dominates(&root, point)) {
      const BasicBlock* block = point->getParent();
      const Loop* loop = loops_.getLoopFor(block);
      if (loop != nullptr && !loop->contains(&root)) {
        point = endOfDominator(loop->getHeader());
      } else if (changes_.mayPrecede(*block)) {
        point = endOfDominator(block);
      } else if (changes_.mayPrecede(*point)) {
        point = changes_.within(*block);
      } else {
        return point;
      }
    }
    return nullptr;
  }

  Function& kernel_;
  DominatorTree tree_;
  LoopInfo loops_;
  FirstChanges changes_;
  DenseMap<const Value*, Align> alignments_;
  Instruction* meeting_ = nullptr;  // Comes before every barrier and warp operation.
};

enum class Stores : bool { StayAhead, AreOvertaken };

Overtaking arrange(Function& kernel, KernelRoots& roots, const SourceMarks& marks, Stores stores) {
  // Blocks are about to be split. A place in the plan may be among what this replaces.
  for (BasicBlock& block : kernel) fuseMultiplies(block);
  Overtaking overtaking;
  if (stores == Stores::AreOvertaken) overtaking = loadPointersBeforeStores(kernel, roots, marks);
  loadPointersTogether(kernel, roots);
  return overtaking;
}

// Nothing if there is no plan either way. Overtaking is right only with a plan's tests, so it is
// tried on a copy.
std::optional<Stores> chooseArrangement(Function& kernel, KernelRoots& roots,
                                        const SourceMarks& marks) {
  PointerOrigins origins(kernel, &roots);
  if (Planner(kernel).plan(origins, marks)) return Stores::StayAhead;
  if (loadedRootsOf(kernel, origins).empty()) return std::nullopt;

  ValueToValueMapTy map;
  Function& copy = *CloneFunction(&kernel, map);
  const Overtaking overtaking = arrange(copy, roots, marks, Stores::AreOvertaken);
  PointerOrigins originsInCopy(copy, &roots);
  const bool hasPlan = Planner(copy).plan(originsInCopy, marks, overtaking).has_value();
  copy.eraseFromParent();
  return hasPlan ? std::optional(Stores::AreOvertaken) : std::nullopt;
}

Value* emitIsSeparate(const Separation& separation, Instruction& point, PointerOrigins& origins,
                      BoundsBuilder& bounds) {
  const auto& [load, write] = separation;
  const BoundsValues written =
      bounds.boundsOf(origins.wholeOriginOf(write.address(), write.space).root, write.space);
  IRBuilder<> builder(&point);
  Value* slot = genericAddress(builder, load->getPointerOperand(), abi::Space::Unknown);
  return builder.CreateICmpUGE(builder.CreateSub(slot, written.base), written.size);
}

}  // namespace

BasicBlock* placeRestarts(CheckedFunction& lean, const SourceMarks& marks, SiteTable& sites) {
  Function& kernel = lean.function;
  if (lean.isWhollyProved || !canCallItself(kernel) || letsVariablesEscape(kernel)) return nullptr;
  cutAfterEnds(kernel);
  removeUnreachableBlocks(kernel);
  const std::optional<Stores> stores = chooseArrangement(kernel, *lean.roots, marks);
  if (!stores) return nullptr;
  const Overtaking overtaking = arrange(kernel, *lean.roots, marks, *stores);
  PointerOrigins origins(kernel, lean.roots);
  Planner planner(kernel);
  const std::optional<Plan> plan = planner.plan(origins, marks, overtaking);
  if (!plan && stores == Stores::AreOvertaken)
    reportFatalInternalError("cudamem: early loads lack their tests; this is our fault");
  if (!plan) return nullptr;

  LLVMContext& context = kernel.getContext();
  BasicBlock* restart = BasicBlock::Create(context, "cudamem.restart", &kernel);
  IRBuilder<>(restart).CreateUnreachable();
  if (!planner.threadsMeet()) lean.restart = restart;
  lean.restartsGathers = planner.hasEarlySearch();
  BoundsBuilder bounds(lean, origins, sites);
  DenseMap<Instruction*, SmallVector<Value*>> answers;
  for (const auto& [point, tests] : *plan) {
    for (Value* root : tests.lookups)
      answers[point].push_back(bounds.lookUpQuickly(root, planner.alignmentOf(root), *point));
  }
  for (const auto& [point, tests] : *plan) {
    for (const Separation& separation : tests.separations)
      answers[point].push_back(emitIsSeparate(separation, *point, origins, bounds));
    Value* holds = IRBuilder<>(point).CreateAnd(answers[point]);
    BasicBlock* head = point->getParent();
    branchLikely(*head, holds, head->splitBasicBlock(point), restart);
  }
  return restart;
}

}  // namespace cudamem::pass
