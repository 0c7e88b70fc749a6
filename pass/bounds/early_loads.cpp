#include "bounds/early_loads.h"

#include <llvm/ADT/DepthFirstIterator.h>
#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/InstIterator.h>

#include "analysis/accesses.h"
#include "analysis/first_changes.h"

using namespace llvm;

namespace cudamem::pass {
namespace {

constexpr unsigned kMaxDepth = 12;

// Moves an instruction up with all that it needs. It leaves the flow of control alone.
class Mover {
 public:
  Mover(const DominatorTree& tree, function_ref<bool(LoadInst&)> mayMove)
      : tree_(tree), mayMove_(mayMove) {}

  bool canMove(Value* value, const Instruction& point, unsigned depth = 0) const {
    auto* instruction = dyn_cast<Instruction>(value);
    if (instruction == nullptr || tree_.dominates(instruction, &point)) return true;
    auto* load = dyn_cast<LoadInst>(instruction);
    const bool isFree = load != nullptr ? load->isSimple() && mayMove_(*load)
                                        : !instruction->mayReadOrWriteMemory() &&
                                              !mustStayConverged(*instruction) &&
                                              isSafeToSpeculativelyExecute(instruction);
    return isFree && instruction != &point && depth < kMaxDepth &&
           all_of(
               instruction->operand_values(),
               [&](Value* operand) { return canMove(operand, point, depth + 1); });
  }

  void move(Value* value, Instruction& point) {
    auto* instruction = dyn_cast<Instruction>(value);
    if (instruction == nullptr || tree_.dominates(instruction, &point)) return;
    for (Value* operand : instruction->operand_values()) move(operand, point);
    instruction->moveBefore(point.getIterator());
    moved.push_back(instruction);
  }

  SmallVector<Instruction*> moved;  // Each after those that it needs.

 private:
  const DominatorTree& tree_;
  function_ref<bool(LoadInst&)> mayMove_;
};

// Through such an instruction a thread learns nothing of what others have done.
std::optional<Access> blindWriteOf(Instruction& instruction, const SourceMarks& marks) {
  const Accesses accesses = accessesOf(instruction);
  if (accesses.list.size() != 1 || !accesses.uncheckedReason.empty() || !instruction.use_empty() ||
      instruction.isVolatile() || mustStayConverged(instruction) ||
      marks.factsOf(instruction).isExempt) {
    return std::nullopt;
  }
  const Access& access = accesses.list[0];
  return !access.isRead() && access.isSimple() ? std::optional(access) : std::nullopt;
}

// The `n` of `++i < n`. A loop that compares no counter may be waiting for a value to change.
Instruction* boundOfCounter(const Loop& loop) {
  const ICmpInst* compare = loop.getLatchCmpInst();
  if (compare == nullptr) return nullptr;
  for (const unsigned side : {0U, 1U}) {
    PHINode* counter = nullptr;
    Value* start = nullptr;
    Value* step = nullptr;
    const auto* next = dyn_cast<BinaryOperator>(compare->getOperand(side));
    if (next != nullptr && matchSimpleRecurrence(next, counter, start, step))
      return dyn_cast<Instruction>(compare->getOperand(1 - side));
  }
  return nullptr;
}

class Overtaker {
 public:
  Overtaker(Function& kernel, KernelRoots& roots, const SourceMarks& marks)
      : kernel_(kernel),
        marks_(marks),
        origins_(kernel, &roots),
        tree_(kernel),
        after_(kernel),
        loops_(tree_),
        changes_(kernel),
        meetings_(kernel, [&](Instruction& change) { return !blindWriteOf(change, marks); }) {}

  Overtaking run() {
    for (Instruction* root : loadedRootsOf(kernel_, origins_)) overtake(*root);
    if (loads_.empty()) return {};
    for (const Loop* loop : loops_.getLoopsInPreorder()) {
      if (Instruction* bound = boundOfCounter(*loop)) overtake(*bound);
    }
    SmallVector<Access, 0> writes = writesBefore();
    for (Instruction* instruction : moved_) replaceByTwin(*instruction);
    return {loads_.takeVector(), std::move(writes)};
  }

 private:
  // The last point before any change from which the thread is sure to come to the instruction.
  Instruction* placeFor(const Instruction& instruction) const {
    for (const auto* node = tree_.getNode(instruction.getParent()); node != nullptr;
         node = node->getIDom()) {
      BasicBlock* block = node->getBlock();
      const Loop* loop = loops_.getLoopFor(block);
      if (changes_.mayPrecede(*block) || (loop != nullptr && !loop->contains(&instruction)))
        continue;
      if (!after_.dominates(instruction.getParent(), block)) return nullptr;
      Instruction* change = changes_.within(*block);
      return change != nullptr ? change : block->getTerminator();
    }
    return nullptr;
  }

  void overtake(Instruction& instruction) {
    Instruction* point = changes_.mayPrecede(instruction) ? placeFor(instruction) : nullptr;
    if (point == nullptr) return;
    DenseMap<LoadInst*, BasicBlock*> homes;
    const auto mayMove = [&](LoadInst& load) {
      if (origins_.readsConstantParameter(load)) return true;
      homes[&load] = load.getParent();
      const Origin origin = origins_.originOf(load.getPointerOperand(), abi::Space::Unknown);
      return !meetings_.mayPrecede(load) && !marks_.factsOf(load).isExempt &&
             (origin.space == abi::Space::Global || origin.kinds == kLookedUp);
    };
    Mover mover(tree_, mayMove);
    if (!mover.canMove(&instruction, *point)) return;
    mover.move(&instruction, *point);
    moved_.insert_range(mover.moved);
    for (Instruction* each : mover.moved) {
      if (BasicBlock* home = homes.lookup(dyn_cast<LoadInst>(each))) {
        loads_.insert(cast<LoadInst>(each));
        homes_.insert(home);
      }
    }
  }

  // Those that may have come before one of the loads.
  SmallVector<Access, 0> writesBefore() {
    df_iterator_default_set<BasicBlock*> seen;
    SmallVector<Access, 0> writes;
    for (BasicBlock* home : homes_) {
      for (BasicBlock* block : inverse_depth_first_ext(home, seen)) {
        for (Instruction& instruction : *block) {
          if (const auto write = blindWriteOf(instruction, marks_)) writes.push_back(*write);
        }
      }
    }
    return writes;
  }

  // The loads of one slot become one, and so its pointer has one lookup.
  void replaceByTwin(Instruction& instruction) {
    if (instruction.getNumOperands() == 0 || isa<ConstantData>(instruction.getOperand(0))) return;
    for (User* user : instruction.getOperand(0)->users()) {
      auto* twin = dyn_cast<Instruction>(user);
      if (twin == nullptr || twin == &instruction || twin->getFunction() != &kernel_ ||
          !twin->isIdenticalTo(&instruction) || !tree_.dominates(twin, &instruction)) {
        continue;
      }
      if (loads_.remove(dyn_cast<LoadInst>(&instruction))) loads_.insert(cast<LoadInst>(twin));
      instruction.replaceAllUsesWith(twin);
      instruction.eraseFromParent();
      return;
    }
  }

  Function& kernel_;
  const SourceMarks& marks_;
  PointerOrigins origins_;
  DominatorTree tree_;
  PostDominatorTree after_;
  LoopInfo loops_;
  FirstChanges changes_;
  FirstChanges meetings_;  // The changes that may tell of another thread's.
  SmallSetVector<Instruction*, 16> moved_;
  SmallSetVector<LoadInst*, 8> loads_;
  SmallSetVector<BasicBlock*, 8> homes_;  // Where those were.
};

}  // namespace

SmallSetVector<Instruction*, 8> loadedRootsOf(Function& kernel, PointerOrigins& origins) {
  SmallSetVector<Instruction*, 8> roots;
  for (BasicBlock* block : ReversePostOrderTraversal(&kernel)) {
    for (Instruction& instruction : *block) {
      for (const Access& access : accessesOf(instruction).list) {
        const Origin origin = origins.wholeOriginOf(access.address(), access.space);
        if (auto* root = dyn_cast_or_null<Instruction>(origin.root);
            root && origin.kinds == kLookedUp)
          roots.insert(root);
      }
    }
  }
  return roots;
}

Overtaking loadPointersBeforeStores(Function& kernel, KernelRoots& roots,
                                    const SourceMarks& marks) {
  return Overtaker(kernel, roots, marks).run();
}

Succession::Succession(Function& function, const DominatorTree& tree)
    : tree_(tree), after_(function), loops_(tree) {}

bool Succession::holds(const Instruction& first, const Instruction& second) const {
  const BasicBlock* from = first.getParent();
  const BasicBlock* to = second.getParent();
  // In a loop, the thread might come to the second only in a later round.
  return from == to || (tree_.dominates(from, to) && after_.dominates(to, from) &&
                        loops_.getLoopFor(from) == nullptr && loops_.getLoopFor(to) == nullptr);
}

void loadPointersTogether(Function& kernel, KernelRoots& roots) {
  PointerOrigins origins(kernel, &roots);
  const DominatorTree tree(kernel);
  const Succession together(kernel, tree);
  const FirstChanges changes(kernel);
  // A load through a loaded pointer must wait for that one's lookup, and a store to a local
  // variable does not count as a change.
  const auto mayMove = [&](LoadInst& load) {
    const Origin origin = origins.originOf(load.getPointerOperand(), abi::Space::Unknown);
    return origin.space == abi::Space::Global || origin.space == abi::Space::Constant ||
           isa<Argument>(getUnderlyingObject(load.getPointerOperand()));
  };
  Mover mover(tree, mayMove);
  Instruction* last = nullptr;
  size_t count = 0;
  for (Instruction* root : loadedRootsOf(kernel, origins)) {
    if (changes.mayPrecede(*root) || isa<PHINode>(root)) continue;
    const bool joins = last != nullptr && together.holds(*last, *root) &&
                       count < kMostLookupsAtOnce && mover.canMove(root, *last);
    if (joins) {
      mover.move(root, *last);
    } else {
      last = root;
    }
    count = joins ? count + 1 : 1;
  }
}

}  // namespace cudamem::pass
