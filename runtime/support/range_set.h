// A set of half-open ranges. Ranges that overlap become one; those that only touch stay apart.
#pragma once

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <map>

#include "abi/records.h"

namespace cudamem::core {

class RangeSet {
 public:
  void add(abi::AddressRange range) {
    if (range.begin >= range.end || covers(range)) return;
    auto next = firstEndingAfter(range.begin);
    while (next != ends_.end() && next->first < range.end) {
      range = {std::min(range.begin, next->first), std::max(range.end, next->second)};
      next = ends_.erase(next);
    }
    ends_.emplace_hint(next, range.begin, range.end);
  }

  // Calls `visit` with each range that overlaps `window`, in order.
  template <class Visit>
  void forEachIn(abi::AddressRange window, Visit visit) const {
    for (auto it = firstEndingAfter(window.begin); it != ends_.end() && it->first < window.end;
         ++it) {
      visit(abi::AddressRange{it->first, it->second});
    }
  }

  template <class Visit>
  void forEach(Visit visit) const {
    forEachIn({0, ~uint64_t{0}}, visit);
  }

  [[nodiscard]] bool covers(abi::AddressRange range) const {
    const auto found = firstEndingAfter(range.begin);
    return found != ends_.end() && found->first <= range.begin && range.end <= found->second;
  }

  [[nodiscard]] bool empty() const { return ends_.empty(); }
  void clear() { ends_.clear(); }

 private:
  using Ends = std::map<uint64_t, uint64_t>;

  [[nodiscard]] Ends::const_iterator firstEndingAfter(uint64_t address) const {
    const auto above = ends_.upper_bound(address);
    return above != ends_.begin() && std::prev(above)->second > address ? std::prev(above) : above;
  }

  Ends ends_;  // By where they begin.
};

}  // namespace cudamem::core
