// How the translator turns control flow into guards, selects and loops.

#include <llvm/IR/CFG.h>

#include "prove/proof_translator.h"

using namespace llvm;

namespace cudamem::pass {
namespace {

using proof::kNone;
using proof::Op;

constexpr size_t kMaxRegionBlocks = 32;
constexpr unsigned kMaxSwitchCases = 12;
constexpr size_t kMaxLoopGuards = 8;
constexpr unsigned kMaxEntryBlocks = 6;
constexpr unsigned kMaxStepDepth = 8;

// Finds what a loop adds to a carried value in each iteration.
class StepFinder {
 public:
  StepFinder(ProofNodes& nodes, ArrayRef<proof::LoopSet> variance, uint32_t carried)
      : nodes_(nodes), variance_(variance), carried_(carried) {}

  uint32_t stepTo(uint32_t id, unsigned depth = 0) {
    const proof::Node node = nodes_[id];
    if (id == carried_) return nodes_.constant(node.width, 0);
    if ((node.op != Op::Add && node.op != Op::Sub) || depth == kMaxStepDepth) return kNone;
    uint32_t varying = node.operands[0];
    uint32_t fixed = node.operands[1];
    if (node.op == Op::Add && !isInvariant(fixed)) std::swap(varying, fixed);
    const uint32_t before = isInvariant(fixed) ? stepTo(varying, depth + 1) : kNone;
    const bool isOnlyOperation = depth == 0 && varying == carried_;
    if (before == kNone || (node.promises != 0 && !isOnlyOperation)) return kNone;
    if (node.op == Op::Add && nodes_.constantOf(before) == 0) return fixed;
    return nodes_.binary(node.op, before, fixed);
  }

 private:
  [[nodiscard]] bool isInvariant(uint32_t id) const {
    return (variance_[id] & proof::loopBit(nodes_[carried_].immediate)) == 0;
  }

  ProofNodes& nodes_;
  ArrayRef<proof::LoopSet> variance_;
  uint32_t carried_;
};

}  // namespace

uint32_t ProofTranslator::loopOf(const Loop* loop) {
  if (loop == nullptr) return kNone;
  if (const auto known = loopIds_.find(loop); known != loopIds_.end()) return known->second;
  const uint32_t parent = loopOf(loop->getParentLoop());
  const uint32_t id = loops_.size();
  loops_.push_back(loop);
  program_.loops.push_back({.parent = parent,
                            .iteration = nodes_.fresh(Op::Iteration, 64, id),
                            .entry = nodes_.truth(true),
                            .backedge = nodes_.truth(true),
                            .recurrences = {}});
  return loopIds_[loop] = id;
}

BasicBlock* ProofTranslator::dominatorOf(const BasicBlock* block) const {
  const DomTreeNode* dominator = dominators_.getNode(block)->getIDom();
  return dominator != nullptr ? dominator->getBlock() : nullptr;
}

std::optional<uint32_t> ProofTranslator::phi(PHINode& phi, Facet facet) {
  BasicBlock* block = phi.getParent();
  if (!isReducible_ || !dominators_.isReachableFromEntry(block)) return std::nullopt;
  if (loopInfo_.isLoopHeader(block)) {
    const Loop* loop = loopInfo_.getLoopFor(block);
    if (loop->getLoopPredecessor() == nullptr || loop->getLoopLatch() == nullptr)
      return std::nullopt;
    const uint32_t node = nodes_.fresh(Op::Carried, widthOf(&phi, facet), loopOf(loop));
    pendingPhis_.push_back({.phi = &phi, .facet = facet, .node = node});
    return node;
  }

  const auto arrival = [&](BasicBlock* from) {
    return translate(phi.getIncomingValueForBlock(from), facet);
  };
  if (std::optional<Region> region = regionBefore(block)) {
    return follow(*region, dominatorOf(block), arrival, kNone);
  }
  if (phi.getNumIncomingValues() > kMaxSwitchCases) return std::nullopt;
  uint32_t result = kNone;
  for (BasicBlock* from : phi.blocks()) {
    if (!dominators_.isReachableFromEntry(from)) continue;
    const uint32_t value = arrival(from);
    const uint32_t coin = nodes_.fresh(Op::Unknown, 1, loopOf(loopInfo_.getLoopFor(block)));
    result = result == kNone ? value : nodes_.select(coin, value, result);
  }
  return result;
}

std::optional<ProofTranslator::Region> ProofTranslator::regionBefore(BasicBlock* block) {
  Region region;
  region.end = block;
  region.blocks.insert(dominatorOf(block));
  for (SmallVector<BasicBlock*> pending{block}; !pending.empty();) {
    BasicBlock* next = pending.pop_back_val();
    for (BasicBlock* from : predecessors(next)) {
      // This skips back edges, and blocks that cannot be reached.
      if (dominators_.dominates(next, from)) continue;
      if (region.blocks.insert(from).second) pending.push_back(from);
      if (region.blocks.size() > kMaxRegionBlocks) return std::nullopt;
    }
  }
  return region;
}

// Replays the branches from `block` to the region's end, each as it was last taken, and selects
// what `arrival` gives for the last block on the way. Other paths give `ifMissed`, or are left out.
uint32_t ProofTranslator::follow(Region& region, BasicBlock* block, Arrival arrival,
                                 uint32_t ifMissed) {
  if (const auto known = region.results.find(block); known != region.results.end()) {
    return known->second;
  }
  if (ifMissed != kNone && postDominators_.dominates(region.end, block)) return arrival(block);
  SmallVector<std::pair<BasicBlock*, uint32_t>, 2> ways;
  bool canMiss = false;
  ++depth_;
  for (BasicBlock* next : successors(block)) {
    if (is_contained(make_first_range(ways), next)) continue;
    if (dominators_.dominates(next, block) ||
        (next != region.end && !region.blocks.contains(next))) {
      canMiss = true;
    } else {
      ways.emplace_back(
          next, next == region.end ? arrival(block) : follow(region, next, arrival, ifMissed));
    }
  }
  uint32_t result = canMiss && ifMissed != kNone ? ifMissed : ways.pop_back_val().second;
  for (const auto& [next, value] : ways) {
    if (value != result) result = nodes_.select(edgeCondition(block, next), value, result);
  }
  --depth_;
  return region.results[block] = result;
}

// Holds exactly if `from` branches to `to`.
uint32_t ProofTranslator::edgeCondition(BasicBlock* from, BasicBlock* to) {
  if (from->getUniqueSuccessor() == to) return nodes_.truth(true);
  if (auto* branch = dyn_cast<BranchInst>(from->getTerminator())) {
    const uint32_t condition = number(branch->getCondition());
    return branch->getSuccessor(0) == to ? condition : nodes_.negation(condition);
  }
  auto* choice = dyn_cast<SwitchInst>(from->getTerminator());
  if (choice == nullptr || choice->getNumCases() > kMaxSwitchCases ||
      !isScalar(choice->getCondition())) {
    return nodes_.fresh(Op::Unknown, 1, loopOf(loopInfo_.getLoopFor(from)));
  }
  const bool isDefault = choice->getDefaultDest() == to;
  const uint32_t tested = number(choice->getCondition());
  uint32_t matches = nodes_.truth(false);
  for (const auto& each : choice->cases()) {
    if ((each.getCaseSuccessor() == to) == isDefault) continue;
    matches = nodes_.binary(Op::Or, matches,
                            nodes_.binary(Op::Equal, tested, number(each.getCaseValue())));
  }
  return isDefault ? nodes_.negation(matches) : matches;
}

// What must have held on the way from the block's immediate dominator to it.
uint32_t ProofTranslator::guardOf(BasicBlock* block) {
  if (const auto known = guards_.find(block); known != guards_.end()) return known->second;
  uint32_t guard = nodes_.truth(true);
  if (BasicBlock* from = block->getUniquePredecessor()) {
    guard = edgeCondition(from, block);
  } else if (isReducible_ && !block->isEntryBlock()) {
    if (std::optional<Region> region = regionBefore(block)) {
      guard = follow(
          *region, dominatorOf(block), [&](BasicBlock*) { return nodes_.truth(true); },
          nodes_.truth(false));
    }
  }
  // A condition of which nothing is known would only use up the limits on guards.
  if (nodes_[guard].op == Op::Unknown || nodes_[nodes_.negation(guard)].op == Op::Unknown) {
    guard = nodes_.truth(true);
  }
  return guards_[block] = guard;
}

uint32_t ProofTranslator::scopeOf(BasicBlock* block) {
  SmallVector<BasicBlock*> chain;
  for (; block != nullptr && !blockScopes_.contains(block); block = dominatorOf(block)) {
    chain.push_back(block);
  }
  uint32_t scope = block != nullptr ? blockScopes_[block] : 0;
  for (BasicBlock* each : reverse(chain)) {
    const Loop* loop = loopInfo_.isLoopHeader(each) ? loopInfo_.getLoopFor(each) : nullptr;
    const uint32_t guard = guardOf(each);
    scope = addScope(scope, guard, loopOf(loop));
    blockScopes_[each] = scope;
  }
  return scope;
}

uint32_t ProofTranslator::addScope(uint32_t parent, uint32_t guard, uint32_t loop) {
  if (nodes_.isTrue(guard)) guard = kNone;
  if (guard == kNone && loop == kNone) return parent;
  // Too deep: forget the inner half of the guards so far.
  if (scopeDepths_[parent] == proof::kMaxScopeDepth) {
    while (scopeDepths_[parent] > proof::kMaxScopeDepth / 2)
      parent = program_.scopes[parent].parent;
  }
  const auto [entry, isNew] = scopeIds_.try_emplace({parent, guard, loop}, program_.scopes.size());
  if (isNew) {
    program_.scopes.push_back({.parent = parent, .guard = guard, .loop = loop});
    scopeDepths_.push_back(scopeDepths_[parent] + 1);
  }
  return entry->second;
}

void ProofTranslator::describeLoop(uint32_t id) {
  const Loop* loop = loops_[id];
  BasicBlock* latch = loop->getLoopLatch();
  if (latch == nullptr) return;

  uint32_t entry = nodes_.truth(true);
  BasicBlock* block = loop->getHeader();
  for (unsigned i = 0; i < kMaxEntryBlocks && block != nullptr; ++i, block = dominatorOf(block)) {
    entry = nodes_.binary(Op::And, guardOf(block), entry);
  }

  // How an inner loop was left says little about this one.
  SmallVector<uint32_t> guards;
  for (block = latch; block != loop->getHeader(); block = dominatorOf(block)) {
    if (loopInfo_.getLoopFor(dominatorOf(block)) != loop) continue;
    if (!nodes_.isTrue(guardOf(block))) guards.push_back(guardOf(block));
  }
  uint32_t backedge = edgeCondition(latch, loop->getHeader());
  for (const uint32_t guard : ArrayRef(guards).take_back(kMaxLoopGuards)) {
    backedge = nodes_.binary(Op::And, guard, backedge);
  }
  program_.loops[id].entry = entry;
  program_.loops[id].backedge = backedge;
}

void ProofTranslator::findSteps() {
  const std::vector<proof::LoopSet> variance = proof::findVariance(program_);
  for (proof::Loop& loop : program_.loops) {
    for (proof::Recurrence& recurrence : loop.recurrences) {
      recurrence.step = StepFinder(nodes_, variance, recurrence.node).stepTo(recurrence.next);
    }
  }
}

// Each step here may come upon more loops and phis.
void ProofTranslator::finish() {
  for (uint32_t described = 0; described < loops_.size() || !pendingPhis_.empty();) {
    if (pendingPhis_.empty()) {
      describeLoop(described++);
      continue;
    }
    const auto [phi, facet, node] = pendingPhis_.back();
    pendingPhis_.pop_back();
    const uint32_t id = nodes_[node].immediate;
    const proof::Recurrence recurrence{
        .node = node,
        .start = translate(phi->getIncomingValueForBlock(loops_[id]->getLoopPredecessor()), facet),
        .next = translate(phi->getIncomingValueForBlock(loops_[id]->getLoopLatch()), facet)};
    program_.loops[id].recurrences.push_back(recurrence);
  }
  findSteps();
}

}  // namespace cudamem::pass
