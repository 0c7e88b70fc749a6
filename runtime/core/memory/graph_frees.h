// Which memory a graph has freed by the time that it gets to one of its nodes.
#pragma once

#include <boost/dynamic_bitset.hpp>
#include <cstdint>
#include <map>
#include <unordered_map>
#include <vector>

#include "backend/backend.h"

namespace cudamem::core {

class GraphFrees {
 public:
  GraphFrees() = default;
  explicit GraphFrees(const GraphMemoryUse& use);

  // True only if the node depends on a free of that memory, and on no allocation that revives it.
  [[nodiscard]] bool isFreedAt(const void* node, uint64_t address) const;

 private:
  // A bit for each allocation and free.
  using Steps = boost::dynamic_bitset<>;

  // The allocations and frees at one address, which take turns.
  struct Place {
    uint64_t end = 0;  // Of the largest.
    std::vector<size_t> allocations;
    std::vector<size_t> frees;
    bool isLiveAtFirst = false;  // Another graph has allocated it.
  };

  void followEdges(const GraphMemoryUse& use, size_t stepCount);

  std::map<uint64_t, Place> places_;
  std::unordered_map<const void*, Steps> stepsUpTo_;  // By node, with its own.
};

}  // namespace cudamem::core
