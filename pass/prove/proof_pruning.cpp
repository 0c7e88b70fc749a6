#include "prove/proof_pruning.h"

#include <algorithm>
#include <utility>

namespace cudamem::pass {
namespace {

using proof::kNone;
using proof::Op;

class Pruner {
 public:
  explicit Pruner(const proof::Program& program)
      : from_(program),
        isNodeNeeded_(program.nodes.size()),
        isScopeNeeded_(program.scopes.size()),
        inputs_(program.inputs.size(), kNone),
        nodes_(program.nodes.size(), kNone),
        loops_(program.loops.size(), kNone),
        scopes_(program.scopes.size(), kNone) {}

  proof::Program run() {
    findNeeded();
    numberLoops();
    copyNodes();
    copyLoops();
    copyScopes();
    for (proof::Access access : from_.accesses) {
      access.scope = scopes_[access.scope];
      access.offset = nodes_[access.offset];
      to_.accesses.push_back(access);
    }
    return std::move(to_);
  }

 private:
  void need(uint32_t node) {
    if (node == kNone || isNodeNeeded_[node]) return;
    isNodeNeeded_[node] = true;
    pending_.push_back(node);
  }

  void findNeeded() {
    for (const proof::Access& access : from_.accesses) {
      need(access.offset);
      for (uint32_t id = access.scope; id != kNone && !isScopeNeeded_[id];
           id = from_.scopes[id].parent) {
        isScopeNeeded_[id] = true;
        need(from_.scopes[id].guard);
      }
    }
    while (!pending_.empty()) {
      const uint32_t id = pending_.back();
      pending_.pop_back();
      const proof::Node& node = from_.nodes[id];
      for (const uint32_t operand : node.usedOperands()) need(operand);
      if (node.op != Op::Carried) continue;
      const proof::Loop& loop = from_.loops[node.immediate];
      const auto& recurrence = *std::ranges::find(loop.recurrences, id, &proof::Recurrence::node);
      for (const uint32_t part : {loop.iteration, loop.entry, loop.backedge, recurrence.start,
                                  recurrence.next, recurrence.step}) {
        need(part);
      }
    }
  }

  [[nodiscard]] bool isLoopNeeded(uint32_t loop) const {
    return loop != kNone && isNodeNeeded_[from_.loops[loop].iteration];
  }

  // What varies in a loop that is dropped still varies in the one around it.
  void numberLoops() {
    uint32_t count = 0;
    for (uint32_t id = 0; id < loops_.size(); ++id) {
      loops_[id] = isLoopNeeded(id) ? count++ : renamed(loops_, from_.loops[id].parent);
    }
  }

  void copyNodes() {
    for (uint32_t id = 0; id < nodes_.size(); ++id) {
      if (!isNodeNeeded_[id]) continue;
      proof::Node node = from_.nodes[id];
      for (unsigned i = 0; i < operandCount(node.op); ++i)
        node.operands[i] = nodes_[node.operands[i]];
      if (namesLoop(node.op)) node.immediate = renamed(loops_, node.immediate);
      if (node.op == Op::Input) {
        if (inputs_[node.immediate] == kNone) {
          inputs_[node.immediate] = to_.inputs.size();
          to_.inputs.push_back(from_.inputs[node.immediate]);
        }
        node.immediate = inputs_[node.immediate];
      }
      nodes_[id] = to_.nodes.size();
      to_.nodes.push_back(node);
    }
  }

  void copyLoops() {
    for (uint32_t id = 0; id < loops_.size(); ++id) {
      if (!isLoopNeeded(id)) continue;
      const proof::Loop& loop = from_.loops[id];
      to_.loops.push_back({.parent = renamed(loops_, loop.parent),
                           .iteration = nodes_[loop.iteration],
                           .entry = nodes_[loop.entry],
                           .backedge = nodes_[loop.backedge],
                           .recurrences = {}});
      for (const proof::Recurrence& each : loop.recurrences) {
        if (!isNodeNeeded_[each.node]) continue;
        to_.loops.back().recurrences.push_back({.node = nodes_[each.node],
                                                .start = nodes_[each.start],
                                                .next = nodes_[each.next],
                                                .step = renamed(nodes_, each.step)});
      }
    }
  }

  void copyScopes() {
    for (uint32_t id = 0; id < scopes_.size(); ++id) {
      if (!isScopeNeeded_[id]) continue;
      const proof::Scope& scope = from_.scopes[id];
      scopes_[id] = to_.scopes.size();
      to_.scopes.push_back({.parent = renamed(scopes_, scope.parent),
                            .guard = renamed(nodes_, scope.guard),
                            .loop = isLoopNeeded(scope.loop) ? loops_[scope.loop] : kNone});
    }
  }

  static uint32_t renamed(const std::vector<uint32_t>& names, uint32_t id) {
    return id == kNone ? kNone : names[id];
  }

  const proof::Program& from_;
  proof::Program to_;
  std::vector<bool> isNodeNeeded_;
  std::vector<bool> isScopeNeeded_;
  std::vector<uint32_t> pending_;
  // New numbers by old.
  std::vector<uint32_t> inputs_;
  std::vector<uint32_t> nodes_;
  std::vector<uint32_t> loops_;
  std::vector<uint32_t> scopes_;
};

}  // namespace

proof::Program pruned(const proof::Program& program) { return Pruner(program).run(); }

}  // namespace cudamem::pass
