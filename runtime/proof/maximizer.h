// Bounds a linear form from above over the integer points that satisfy some constraints.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "proof/form.h"

namespace cudamem::proof {

// Atoms are numbered from zero here.
struct Problem {
  std::vector<Interval> box;  // One per atom.
  Conjunction constraints;
  std::vector<Condition> conditions;
  Form objective;
};

// The dual simplex method in exact arithmetic, with branch and bound. Every step of it has a valid
// bound in hand, so running out of steps or of bits costs precision and nothing else.
class Maximizer {
 public:
  // Gives at least `floor`, and saves the work of finding out how far below it the maximum lies.
  // With -kInfinity for a floor, that result means that there is no such point.
  Wide maximize(Problem& problem, Wide floor);

  // All steps so far, each weighted by the size of its problem.
  [[nodiscard]] uint64_t work() const { return work_; }

 private:
  // The points that satisfy one constraint per atom: an apex plus any positive mix of the rays. The
  // objective rises along no ray, so its value at the apex bounds it.
  struct Cone {
    std::vector<Wide> apex;  // Numerators.
    Wide denominator = 1;
    std::vector<Wide> rays;        // A square matrix, a ray in each row.
    std::vector<uint32_t> facets;  // For each ray, the constraint that it moves away from.
    Wide bound = 0;
  };
  enum class Result : uint8_t { Solved, Infeasible, GaveUp };

  void start(Cone& cone);
  void search(Cone& cone);
  Result relax(Cone& cone);
  std::optional<size_t> chooseRay(const Cone& cone, const Form& constraint);
  void pivot(Cone& cone, size_t ray, const Form& constraint);
  Condition chooseBranch(const Cone& cone);

  Wide multiplyAdd(Wide a, Wide b, Wide addend);
  Wide slope(const Form& form, const Wide* direction);
  Wide valueAtApex(const Form& form, const Cone& cone);

  Problem* problem_ = nullptr;
  Cone root_;
  std::vector<Wide> slopes_;  // Of the violated constraint, along each ray.
  Wide best_ = 0;
  bool overflowed_ = false;
  uint64_t work_ = 0;
  unsigned stepsLeft_ = 0;
  unsigned depth_ = 0;
};

}  // namespace cudamem::proof
