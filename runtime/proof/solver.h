// Finds the offsets that each access of a program can have in a launch.
#pragma once

#include <cstdint>
#include <vector>

#include "proof/evaluator.h"
#include "proof/program.h"

namespace cudamem::proof {

struct Extent {
  Interval offsets;  // Of the access's offset node. Empty if no thread gets there.
  bool isAligned = true;

  // Whether bytes [offset + begin, offset + end) are aligned and always within [0, sizeBytes).
  [[nodiscard]] bool fits(int64_t begin, int64_t end, uint64_t sizeBytes) const {
    return offsets.isEmpty() ||
           (isAligned && offsets.low + begin >= 0 && offsets.high + end <= sizeBytes);
  }
};

class Solver {
 public:
  // What to do about a guard that no thread passes. The pass ignores them when it tries out made-up
  // launches, to learn something about every access.
  enum class ClosedGuards : uint8_t { Respect, Ignore };

  // The program must be well-formed and outlive this.
  explicit Solver(const Program& program);

  // One per access. The result lasts until the next call.
  const std::vector<Extent>& solve(const Launch& launch,
                                   ClosedGuards closedGuards = ClosedGuards::Respect);

  // What the last call cost, in steps of a fraction of a microsecond.
  [[nodiscard]] uint64_t work() const { return evaluator_.work(); }
  [[nodiscard]] uint64_t longestLoop() const { return evaluator_.longestLoop(); }

 private:
  struct Contents {
    std::vector<uint32_t> accesses;
    std::vector<uint32_t> scopes;
  };

  void visit(uint32_t scope);
  void visitLoop(uint32_t scope);
  void visitContents(uint32_t scope);

  const Program& program_;
  std::vector<Contents> contents_;  // By scope; leaves out scopes without accesses.
  Evaluator evaluator_;
  ClosedGuards closedGuards_ = ClosedGuards::Respect;
  std::vector<Extent> extents_;
};

}  // namespace cudamem::proof
