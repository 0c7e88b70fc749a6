#include "bounds/guard_plan.h"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IntrinsicInst.h>

#include <algorithm>

using namespace llvm;

namespace cudamem::pass {
namespace {

using Shape = GuardStep::Shape;

// Keeps the registers that a region's test needs few.
constexpr size_t kMaxGroups = 16;
constexpr unsigned kMaxHoistDepth = 24;
// So many neighbours behind one new index are worth a region of their own.
constexpr size_t kNeighboursWorthARegion = 3;

Instruction* instructionOf(const Check* check) { return check->access.instruction; }

bool canPredicate(const Check& check) {
  return check.isFinal && isa<LoadInst, StoreInst, AtomicRMWInst>(check.access.instruction) &&
         *check.access.constantSize() <= kMaxAlignment;
}

class Planner {
 public:
  Planner(ArrayRef<Check> checks, const PointerOrigins& origins)
      : rest_(checks), origins_(origins) {}

  std::vector<GuardStep> plan(BasicBlock& block, Effort effort) && {
    for (Instruction& instruction : block) {
      const bool isBarrier = mustStayConverged(instruction);
      if (isBarrier) closeRegion();
      const ArrayRef<Check> own = rest_.take_while(
          [&](const Check& check) { return check.access.instruction == &instruction; });
      if (own.empty()) continue;
      if (isBarrier || effort == Effort::Unoptimised || !all_of(own, [](const Check& check) {
            return check.access.isSimple() && (check.origin.kinds & kWatched) == 0;
          })) {
        closeRegion();
        steps_.push_back({Shape::Branch, to_vector<4>(make_pointer_range(own))});
        rest_ = rest_.drop_front(own.size());
      } else {
        place(own);
      }
    }
    closeRegion();
    return std::move(steps_);
  }

 private:
  // The next check, and those after it that the back end will fuse with it.
  [[nodiscard]] GuardStep nextFused() const {
    const Check& first = rest_.front();
    GuardStep step{Shape::Predicated, {&first}, {RangeGroup(first)}};
    for (const Check& check : rest_.drop_front()) {
      if (!check.access.isSimple() || !canPredicate(check) ||
          instructionOf(&check)->getOpcode() != instructionOf(&first)->getOpcode() ||
          instructionOf(&check)->getDebugLoc() != instructionOf(&first)->getDebugLoc() ||
          !isStraight(*instructionOf(step.checks.back()), *instructionOf(&check))) {
        break;
      }
      const std::optional<int64_t> distance = step.groups[0].distanceTo(check);
      if (!distance || *distance <= 0 ||
          *distance + *check.access.constantSize() > first.access.alignment.value() ||
          !canRedirect(first)) {
        break;
      }
      step.groups[0].tryAdd(check);
      step.checks.push_back(&check);
    }
    return step;
  }

  static bool isStraight(const Instruction& from, const Instruction& to) {
    return std::none_of(from.getIterator(), std::next(to.getIterator()), mustStayConverged);
  }

  [[nodiscard]] bool hasManyNeighbours(const GuardStep& fused) const {
    const ArrayRef<Check> next =
        rest_.drop_front(fused.checks.size()).take_front(kNeighboursWorthARegion - 1);
    return next.size() + 1 == kNeighboursWorthARegion && all_of(next, [&](const Check& check) {
             return check.access.isSimple() && fused.groups[0].distanceTo(check);
           });
  }

  void place(ArrayRef<Check> own) {
    if (joinRegion(own)) return;
    std::optional<GuardStep> fused;
    if (canPredicate(own.front())) fused = nextFused();
    if (region_ && fused && !hasManyNeighbours(*fused) &&
        steps_[*region_].groups.size() < kMaxGroups) {
      if (!canRedirect(own.front())) closeRegion();
      rest_ = rest_.drop_front(fused->checks.size());
      steps_.push_back(std::move(*fused));
      return;
    }
    closeRegion();
    region_ = steps_.size();
    steps_.push_back({Shape::Region});
    start_ = own.front().access.instruction;
    fusedAtStart_ = fused ? fused->checks.size() : 0;
    addToRegion(own);
  }

  void addToRegion(ArrayRef<Check> own) {
    for (const Check& check : own) {
      addToGroups(steps_[*region_].groups, check, ~size_t{0});
      steps_[*region_].checks.push_back(&check);
    }
    rest_ = rest_.drop_front(own.size());
  }

  bool joinRegion(ArrayRef<Check> own) {
    if (!region_) return false;
    const auto& groups = steps_[*region_].groups;
    for (const Check& check : own) {
      const bool hasRoom =
          groups.size() < kMaxGroups ||
          any_of(groups, [&](const RangeGroup& g) { return g.distanceTo(check).has_value(); });
      if (!hasRoom || !all_of(testInputs(check), [&](Value* v) { return canHoist(v, 0); })) {
        return false;
      }
    }
    addToRegion(own);
    return true;
  }

  bool canHoist(Value* value, unsigned depth) {
    auto* instruction = dyn_cast<Instruction>(value);
    if (instruction == nullptr || instruction->getParent() != start_->getParent() ||
        instruction->comesBefore(start_)) {
      return true;
    }
    if (const auto known = hoistable_.find(value); known != hoistable_.end()) return known->second;
    const bool isPure = origins_.readsConstantParameter(*instruction) ||
                        (!instruction->mayReadOrWriteMemory() && !mustStayConverged(*instruction) &&
                         isSafeToSpeculativelyExecute(instruction));
    const bool result = isPure && depth < kMaxHoistDepth &&
                        all_of(
                            instruction->operand_values(),
                            [&](Value* operand) { return canHoist(operand, depth + 1); });
    return hoistable_[value] = result;
  }

  // A region of one access needs no copy.
  void closeRegion() {
    if (!region_) return;
    GuardStep& step = steps_[*region_];
    if (step.checks.size() == fusedAtStart_ && step.groups.size() == 1) {
      step.shape = Shape::Predicated;
    } else if (instructionOf(step.checks.front()) == instructionOf(step.checks.back())) {
      step.shape = Shape::Branch;
    }
    region_.reset();
    hoistable_.clear();
  }

  ArrayRef<Check> rest_;
  const PointerOrigins& origins_;
  std::vector<GuardStep> steps_;
  std::optional<size_t> region_;
  Instruction* start_ = nullptr;
  size_t fusedAtStart_ = 0;
  DenseMap<Value*, bool> hoistable_;
};

}  // namespace

std::vector<GuardStep> planGuards(BasicBlock& block, ArrayRef<Check> checks,
                                  const PointerOrigins& origins, Effort effort) {
  return Planner(checks, origins).plan(block, effort);
}

SmallVector<Value*, 5> testInputs(const Check& check) {
  SmallVector<Value*, 5> inputs{check.access.address(), check.bounds.base, check.bounds.size};
  if (check.variableAddress != nullptr) inputs.push_back(check.variableAddress);
  if (check.rootOffset != nullptr) inputs.push_back(check.rootOffset);
  return inputs;
}

bool canRedirect(const Check& check) {
  // One store under a condition becomes a predicated store. Several that are to be fused do not.
  const bool mayBeFused = check.access.alignment > *check.access.constantSize();
  if (!check.access.isRead() && !mayBeFused) return false;
  if (check.origin.space == abi::Space::Global) return true;
  // A load may go to the start of its own variable. No on-chip memory can be spared for a sink.
  const auto* size = dyn_cast<ConstantInt>(check.bounds.size);
  return isa<LoadInst>(check.access.instruction) && check.variableAddress != nullptr &&
         isa<GlobalVariable>(getUnderlyingObject(check.origin.root)) && size != nullptr &&
         check.rootAlignment >= check.access.alignment &&
         size->getZExtValue() >=
             std::max(check.access.alignment.value(), *check.access.constantSize());
}

}  // namespace cudamem::pass
