#include "proof/maximizer.h"

namespace cudamem::proof {
namespace {

constexpr unsigned kMaxSteps = 400;
constexpr size_t kConstraintsPerWork = 12;
constexpr unsigned kMaxDepth = 24;

// Divides the numbers and `common` by their greatest common divisor, and gives the latter's result.
Wide reduce(std::span<Wide> numbers, Wide common) {
  Wide divisor = common;
  for (const Wide number : numbers) divisor = gcd(number, divisor);
  if (divisor <= 1) return common;
  for (Wide& number : numbers) number = floorDiv(number, divisor);
  return floorDiv(common, divisor);
}

}  // namespace

Wide Maximizer::maximize(Problem& problem, Wide floor) {
  problem_ = &problem;
  best_ = floor;
  overflowed_ = false;
  stepsLeft_ = kMaxSteps;
  start(root_);
  search(root_);
  return best_;
}

// Begins at the best corner of the box, whose sides become constraints like any other.
void Maximizer::start(Cone& cone) {
  const size_t size = problem_->box.size();
  cone.apex.resize(size);
  cone.facets.resize(size);
  cone.rays.assign(size * size, 0);
  cone.denominator = 1;
  for (Atom atom = 0; atom < size; ++atom) {
    const Interval& side = problem_->box[atom];
    const bool rises = std::ranges::any_of(problem_->objective.terms(), [&](const Term& term) {
      return term.atom == atom && term.factor > 0;
    });
    cone.apex[atom] = rises ? side.high : side.low;
    cone.rays[(atom * size) + atom] = rises ? -1 : 1;
    cone.facets[atom] = problem_->constraints.size() + (rises ? 1 : 0);
    problem_->constraints.emplace_back(-side.low).append(atom, 1);
    problem_->constraints.emplace_back(side.high).append(atom, -1);
  }
  cone.bound = valueAtApex(problem_->objective, cone);
}

void Maximizer::search(Cone& cone) {
  const Result result = relax(cone);
  if (result == Result::Infeasible || cone.bound <= best_) return;
  const Condition branches =
      result == Result::Solved && depth_ < kMaxDepth ? chooseBranch(cone) : Condition();
  if (branches.empty()) best_ = cone.bound;

  Conjunction& constraints = problem_->constraints;
  const size_t inherited = constraints.size();
  ++depth_;
  for (const Conjunction& branch : branches) {
    if (best_ >= cone.bound) break;
    constraints.insert(constraints.end(), branch.begin(), branch.end());
    Cone narrower = cone;
    search(narrower);
    constraints.resize(inherited);
  }
  --depth_;
}

Maximizer::Result Maximizer::relax(Cone& cone) {
  const Conjunction& constraints = problem_->constraints;
  while (cone.bound > best_ && !overflowed_ && stepsLeft_ > 0) {
    --stepsLeft_;
    work_ += 1 + (constraints.size() / kConstraintsPerWork);
    const auto violated = std::ranges::find_if(
        constraints, [&](const Form& constraint) { return valueAtApex(constraint, cone) < 0; });
    if (violated == constraints.end()) return Result::Solved;
    const std::optional<size_t> ray = chooseRay(cone, *violated);
    if (overflowed_) break;
    if (!ray) return Result::Infeasible;
    pivot(cone, *ray, *violated);
    cone.facets[*ray] = violated - constraints.begin();
    const Wide value = valueAtApex(problem_->objective, cone);
    if (!overflowed_) cone.bound = floorDiv(value, cone.denominator);
  }
  return Result::GaveUp;
}

// The ray that meets the constraint at the least loss. Bland's rule breaks ties, against cycles.
std::optional<size_t> Maximizer::chooseRay(const Cone& cone, const Form& constraint) {
  const size_t size = cone.apex.size();
  slopes_.resize(size);
  std::optional<size_t> best;
  Wide bestLoss = 0;
  for (size_t ray = 0; ray < size; ++ray) {
    slopes_[ray] = slope(constraint, &cone.rays[ray * size]);
    if (slopes_[ray] <= 0) continue;
    const Wide loss = -slope(problem_->objective, &cone.rays[ray * size]);
    if (best) {
      const Wide excess =
          multiplyAdd(loss, slopes_[*best], multiplyAdd(-bestLoss, slopes_[ray], 0));
      if (excess > 0 || (excess == 0 && cone.facets[ray] > cone.facets[*best])) continue;
    }
    best = ray;
    bestLoss = loss;
  }
  return best;
}

// Moves the apex along the ray onto the constraint, and tilts the other rays to lie in it.
void Maximizer::pivot(Cone& cone, size_t ray, const Form& constraint) {
  const size_t size = cone.apex.size();
  const Wide* direction = &cone.rays[ray * size];
  const auto slide = [&](std::span<Wide> vector, Wide distance) {
    for (size_t i = 0; i < size; ++i) {
      vector[i] = multiplyAdd(vector[i], slopes_[ray], multiplyAdd(-distance, direction[i], 0));
    }
  };
  slide(cone.apex, valueAtApex(constraint, cone));
  cone.denominator = reduce(cone.apex, multiplyAdd(cone.denominator, slopes_[ray], 0));
  for (size_t other = 0; other < size; ++other) {
    if (other == ray || slopes_[other] == 0) continue;
    const std::span<Wide> tilted(&cone.rays[other * size], size);
    slide(tilted, slopes_[other]);
    reduce(tilted, 0);
  }
}

// A condition that every solution meets and the apex does not; empty if the apex is a solution.
Condition Maximizer::chooseBranch(const Cone& cone) {
  const auto holds = [&](const Conjunction& alternative) {
    return std::ranges::all_of(alternative,
                               [&](const Form& form) { return valueAtApex(form, cone) >= 0; });
  };
  for (const Condition& condition : problem_->conditions) {
    if (std::ranges::none_of(condition, holds)) return condition;
  }
  if (cone.denominator == 1) return {};

  // The atom with the fewest values settles soonest.
  std::optional<Atom> chosen;
  const auto extent = [&](Atom atom) { return problem_->box[atom].high - problem_->box[atom].low; };
  for (Atom atom = 0; atom < cone.apex.size(); ++atom) {
    if (floorMod(cone.apex[atom], cone.denominator) == 0) continue;
    if (!chosen || extent(atom) < extent(*chosen)) chosen = atom;
  }
  if (!chosen || overflowed_) return {};
  const Wide below = floorDiv(cone.apex[*chosen], cone.denominator);
  return {{below - Form::of(*chosen)}, {Form::of(*chosen) - (below + 1)}};
}

Wide Maximizer::multiplyAdd(Wide a, Wide b, Wide addend) {
  Wide result = 0;
  if (fits64(a) && fits64(b)) {
    result = Wide{static_cast<int64_t>(a)} * static_cast<int64_t>(b);
  } else {
    overflowed_ |= __builtin_mul_overflow(a, b, &result);
  }
  overflowed_ |= __builtin_add_overflow(result, addend, &result);
  overflowed_ |= result >= kInfinity || result <= -kInfinity;
  return overflowed_ ? 0 : result;
}

Wide Maximizer::slope(const Form& form, const Wide* direction) {
  Wide sum = 0;
  for (const Term& term : form.terms()) sum = multiplyAdd(term.factor, direction[term.atom], sum);
  return sum;
}

// Times the denominator.
Wide Maximizer::valueAtApex(const Form& form, const Cone& cone) {
  return multiplyAdd(form.constant(), cone.denominator, slope(form, cone.apex.data()));
}

}  // namespace cudamem::proof
