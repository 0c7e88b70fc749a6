#include "core/memory/graph_frees.h"

#include <algorithm>

#include "abi/table.h"

namespace cudamem::core {
namespace {

ptrdiff_t countAmong(const std::vector<size_t>& steps, const boost::dynamic_bitset<>& taken) {
  return std::ranges::count_if(steps, [&](size_t step) { return taken.test(step); });
}

}  // namespace

GraphFrees::GraphFrees(const GraphMemoryUse& use) {
  const auto isInChild = [](const GraphMemoryUse::Node& each) { return each.node == nullptr; };
  if (use.frees.empty() || std::ranges::any_of(use.allocations, isInChild) ||
      std::ranges::any_of(use.frees, isInChild)) {
    return;
  }
  const size_t stepCount = use.allocations.size() + use.frees.size();
  size_t step = 0;
  for (const auto* nodes : {&use.allocations, &use.frees}) {
    for (const auto& [range, node] : *nodes) {
      Place& place = places_[range.begin];
      place.end = std::max({place.end, range.end, range.begin + 1});
      (nodes == &use.frees ? place.frees : place.allocations).push_back(step);
      stepsUpTo_.try_emplace(node, stepCount).first->second.set(step++);
    }
  }
  followEdges(use, stepCount);
  for (const auto& [range, node] : use.frees) {
    Place& place = places_.at(range.begin);
    place.isLiveAtFirst |= countAmong(place.allocations, stepsUpTo_.at(node)) == 0;
  }
}

void GraphFrees::followEdges(const GraphMemoryUse& use, size_t stepCount) {
  std::unordered_map<const void*, std::vector<const void*>> followers;
  std::unordered_map<const void*, size_t> unmet;
  for (const auto& [from, to] : use.edges) {
    followers[from].push_back(to);
    ++unmet[to];
  }
  std::vector<const void*> ready;
  for (const auto& [node, its] : followers) {
    if (!unmet.contains(node)) ready.push_back(node);
  }
  while (!ready.empty()) {
    const void* node = ready.back();
    ready.pop_back();
    const Steps& steps = stepsUpTo_.try_emplace(node, stepCount).first->second;
    for (const void* follower : followers[node]) {
      stepsUpTo_.try_emplace(follower, stepCount).first->second |= steps;
      if (--unmet[follower] == 0) ready.push_back(follower);
    }
  }
}

bool GraphFrees::isFreedAt(const void* node, uint64_t address) const {
  const auto steps = stepsUpTo_.find(node);
  if (steps == stepsUpTo_.end()) return false;
  bool isFreed = false;
  for (const auto& [base, place] : places_) {
    if (base > address + abi::kNearBytes) break;
    // Of another graph's allocation we do not know the end.
    if (address > place.end && !place.isLiveAtFirst) continue;
    const ptrdiff_t frees = countAmong(place.frees, steps->second);
    if (countAmong(place.allocations, steps->second) + (place.isLiveAtFirst ? 1 : 0) > frees)
      return false;
    isFreed |= frees != 0 && address >= base && address < place.end;
  }
  return isFreed;
}

}  // namespace cudamem::core
