#include "prove/proof_outlook.h"

#include <algorithm>

#include "proof/solver.h"
#include "prove/proof_translator.h"

namespace cudamem::pass {
namespace {

using proof::kNone;
using proof::Node;
using proof::Op;

// The thread and block indices and the loop counters that go into a value.
struct Indices {
  uint8_t ids = 0;
  proof::LoopSet counters = 0;

  void add(const Indices& other) {
    ids |= other.ids;
    counters |= other.counters;
  }
  [[nodiscard]] bool overlaps(const Indices& other) const {
    return (ids & other.ids) != 0 || (counters & other.counters) != 0;
  }
  bool operator==(const Indices&) const = default;
};

struct Traits {
  Indices indices;
  bool readsData = false;       // It depends on something that the host cannot see.
  bool isWild = false;          // And nothing that looks deliberate confines it.
  Indices limitedByData;        // For a condition: the indices that it compares with data.
  bool limitsData = false;      // For a condition: it compares wild data with something tame.
  proof::LoopSet scaledIn = 0;  // The loops that double or halve it, or something in it.

  void add(const Traits& other) {
    scaledIn |= other.scaledIn;
    indices.add(other.indices);
    readsData |= other.readsData;
    isWild |= other.isWild;
    limitedByData.add(other.limitedByData);
    limitsData |= other.limitsData;
  }
  bool operator==(const Traits&) const = default;
};

class DataFlow {
 public:
  explicit DataFlow(const proof::Program& program)
      : program_(program), nodes_(program.nodes.size()) {
    constexpr int kMaxRounds = 8;
    for (int round = 0; round < kMaxRounds && propagate(); ++round) {
    }
    for (const proof::Scope& scope : program.scopes) {
      Traits traits = scope.parent != kNone ? scopes_[scope.parent] : Traits{};
      if (scope.guard != kNone) traits.add(nodes_[scope.guard]);
      if (scope.loop != kNone) {
        traits.limitedByData.counters |=
            nodes_[program.loops[scope.loop].backedge].limitedByData.counters;
      }
      scopes_.push_back(traits);
      enteredLoops_.push_back((scope.parent != kNone ? enteredLoops_[scope.parent] : 0) |
                              (scope.loop != kNone ? proof::loopBit(scope.loop) : 0));
    }
  }

  [[nodiscard]] bool addressReadsData(const proof::Access& access) const {
    return nodes_[access.offset].readsData;
  }
  [[nodiscard]] bool readsData(const proof::Access& access) const {
    return addressReadsData(access) || scopes_[access.scope].readsData;
  }

  // Whether the access seems to be safe only thanks to what is in memory.
  [[nodiscard]] bool reliesOnData(const proof::Access& access) const {
    const Traits& offset = nodes_[access.offset];
    const Traits& guards = scopes_[access.scope];
    return (offset.isWild && !guards.limitsData) || guards.limitedByData.overlaps(offset.indices);
  }

  // The solver follows a doubling value closely only in code that its loop dominates.
  [[nodiscard]] bool outlivesScaling(const proof::Access& access) const {
    return (nodes_[access.offset].scaledIn & ~enteredLoops_[access.scope]) != 0;
  }

 private:
  // True if a loop has carried something new round.
  bool propagate() {
    for (uint32_t id = 0; id < nodes_.size(); ++id) nodes_[id].add(traitsOf(program_.nodes[id]));
    bool changed = false;
    for (const proof::Loop& loop : program_.loops) {
      for (const proof::Recurrence& each : loop.recurrences) {
        const Traits before = nodes_[each.node];
        nodes_[each.node].add(nodes_[each.start]);
        nodes_[each.node].add(nodes_[each.next]);
        if (scales(program_.nodes[each.next].op)) {
          nodes_[each.node].scaledIn |= proof::loopBit(program_.nodes[each.node].immediate);
        }
        changed |= nodes_[each.node] != before;
      }
    }
    return changed;
  }

  [[nodiscard]] Traits traitsOf(const Node& node) const {
    Traits traits;
    for (const uint32_t operand : node.usedOperands()) traits.add(nodes_[operand]);
    const auto isWild = [&](unsigned operand) { return nodes_[node.operands[operand]].isWild; };
    if (node.op == Op::Unknown) {
      traits.readsData = true;
      traits.isWild = node.width > 1;
    } else if (node.op == Op::Carried) {
      traits.indices.counters = proof::loopBit(node.immediate);
    } else if (node.op == Op::Index && node.immediate <= kLaneIndex) {
      traits.indices.ids = 1U << node.immediate;
    } else if (node.op == Op::URem || node.op == Op::SRem) {
      traits.isWild = isWild(1);
    } else if (node.op == Op::And) {
      traits.isWild = isWild(0) && (isWild(1) || unpacksField(node.operands[1]));
    } else if (node.op == Op::Xor || (node.op >= Op::UMin && node.op <= Op::SMax)) {
      traits.isWild = isWild(0) && isWild(1);
    } else if (isComparison(node.op)) {
      const bool canLimit = node.op != Op::Equal || isWild(0) || isWild(1);
      if (traits.readsData && canLimit) traits.limitedByData.add(traits.indices);
      traits.limitsData |= node.op != Op::Equal && isWild(0) != isWild(1);
      traits.isWild = false;
    }
    return traits;
  }

  // Such a mask takes an index out of a packed word, and says nothing about the array's size.
  [[nodiscard]] bool unpacksField(uint32_t mask) const {
    const Node& node = program_.nodes[mask];
    return node.op == Op::Constant &&
           (node.immediate == 0xffff || node.immediate >= 0xffffff || node.immediate < 0);
  }

  const proof::Program& program_;
  std::vector<Traits> nodes_;
  std::vector<Traits> scopes_;
  std::vector<proof::LoopSet> enteredLoops_;  // By scope.
};

using ClosedGuards = proof::Solver::ClosedGuards;

// A made-up launch. Its scalars are `scalar`, or multiples of it that rise or fall along the
// parameter list.
struct Trial {
  enum class Order : uint8_t { Equal, Rising, Falling };
  uint64_t scalar;
  std::array<uint32_t, 3> block;
  Order order = Order::Equal;
  ClosedGuards closedGuards = ClosedGuards::Respect;
};

constexpr Trial kTrials[] = {
    {.scalar = 16, .block = {32, 1, 1}},
    {.scalar = 4, .block = {4, 2, 2}},
    {.scalar = 8, .block = {16, 4, 2}, .order = Trial::Order::Rising},
    {.scalar = 8, .block = {16, 4, 2}, .order = Trial::Order::Falling},
    {.scalar = 2, .block = {8, 2, 1}},
    {.scalar = 16, .block = {32, 1, 1}, .order = Trial::Order::Rising},
    {.scalar = 512, .block = {16, 4, 1}},
    {.scalar = 512, .block = {128, 2, 2}},
    {.scalar = 16, .block = {16, 1, 1}, .closedGuards = ClosedGuards::Ignore},
};

uint64_t madeUp(const proof::Input& input, const std::vector<proof::Input>& all,
                const Trial& trial) {
  if (input.kind == proof::Input::Kind::Pointer)
    return proof::summarizePointer(1U << 20, input.lowBits);
  const auto isSmaller = [&](const proof::Input& other) {
    const auto order =
        std::tie(other.param, other.offsetBytes) <=> std::tie(input.param, input.offsetBytes);
    return other.kind == input.kind &&
           (trial.order == Trial::Order::Rising ? order < 0 : order > 0);
  };
  return trial.scalar *
         (trial.order == Trial::Order::Equal ? 1 : 1 + std::ranges::count_if(all, isSmaller));
}

std::vector<proof::Extent> tryOut(const proof::Program& program, const Trial& trial) {
  std::vector<uint64_t> inputs;
  inputs.reserve(program.inputs.size());
  for (const proof::Input& input : program.inputs)
    inputs.push_back(madeUp(input, program.inputs, trial));
  const proof::Launch launch =
      proof::Launch::of({.grid = {3, 3, 3}, .block = trial.block, .dynamicSharedBytes = 0}, inputs);
  return proof::Solver(program).solve(launch, trial.closedGuards);
}

// Made-up arguments give made-up offsets, so for most targets this asks only whether the solver
// found some bound. But only data could explain why a negative offset is never used.
bool looksProved(const proof::Access& access, const proof::Extent& extent, bool readsData) {
  constexpr int64_t kLargeBytes = int64_t{1} << 29;
  if (access.target.kind == proof::Target::Kind::Variable && access.target.value < kLargeBytes) {
    return extent.fits(access.begin, access.end, access.target.value);
  }
  const proof::Interval bounded{.low = readsData ? -access.begin : -kLargeBytes,
                                .high = kLargeBytes};
  return extent.isAligned && bounded.contains(extent.offsets);
}

}  // namespace

std::vector<bool> guessProvable(const proof::Program& program, std::optional<uint32_t> maxThreads) {
  enum class Outlook : uint8_t { NotReached, Doubtful, Good, Hopeless };
  const DataFlow flow(program);
  std::vector<Outlook> outlooks;
  outlooks.reserve(program.accesses.size());
  for (const proof::Access& access : program.accesses) {
    const bool isHopeless = flow.reliesOnData(access) || flow.outlivesScaling(access);
    outlooks.push_back(isHopeless ? Outlook::Hopeless : Outlook::NotReached);
  }

  // A launch bound is nearly always the block size itself.
  const bool isFlat = std::ranges::none_of(program.nodes, [](const Node& node) {
    return node.op == Op::Shape && (node.immediate == 1 || node.immediate == 2);
  });
  proof::Program undecided = program;
  for (Trial trial : kTrials) {
    std::vector<size_t> positions;
    undecided.accesses.clear();
    for (size_t i = 0; i < outlooks.size(); ++i) {
      if (outlooks[i] == Outlook::NotReached ||
          (outlooks[i] == Outlook::Doubtful && trial.closedGuards == ClosedGuards::Respect)) {
        positions.push_back(i);
        undecided.accesses.push_back(program.accesses[i]);
      }
    }
    if (maxThreads && isFlat) trial.block = {*maxThreads, 1, 1};
    const std::vector<proof::Extent> extents = tryOut(undecided, trial);
    for (const auto& [position, access, extent] :
         llvm::zip(positions, undecided.accesses, extents)) {
      if (extent.offsets.isEmpty()) continue;
      const bool isGood = looksProved(access, extent, flow.readsData(access));
      outlooks[position] = isGood ? Outlook::Good : Outlook::Doubtful;
    }
  }

  std::vector<bool> isProvable;
  isProvable.reserve(outlooks.size());
  for (size_t i = 0; i < outlooks.size(); ++i) {
    isProvable.push_back(
        outlooks[i] == Outlook::Good ||
        (outlooks[i] == Outlook::NotReached && !flow.addressReadsData(program.accesses[i])));
  }
  return isProvable;
}

}  // namespace cudamem::pass
