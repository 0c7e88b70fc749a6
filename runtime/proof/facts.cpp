#include "proof/facts.h"

#include <ranges>
#include <utility>

namespace cudamem::proof {
namespace {

// Limits on one question. Leaving facts out is always sound.
constexpr size_t kMaxGatheredAtoms = 32;
constexpr size_t kMaxGatheredFacts = 64;
constexpr size_t kMaxActiveFacts = 512;

Interval shifted(const Interval& range, Wide distance) {
  return {.low = range.low + distance, .high = range.high + distance};
}

}  // namespace

Facts::Mark Facts::mark() const {
  return {.atoms = atoms_.size(),
          .facts = facts_.size(),
          .active = active_.size(),
          .changes = changes_.size()};
}

void Facts::rollBack(const Mark& mark) {
  for (; changes_.size() > mark.changes; changes_.pop_back()) {
    atoms_[changes_.back().atom] = changes_.back().before;
  }
  atoms_.resize(mark.atoms);
  facts_.resize(mark.facts);
  active_.resize(mark.active);
  ++generation_;
}

Form Facts::addAtom(const Interval& range) {
  if (range.low < -kMaxAtom || range.high > kMaxAtom) return Form::invalid();
  if (range.low >= range.high) return range.low;
  atoms_.push_back({.range = range});
  columns_.resize(std::max(columns_.size(), atoms_.size()));
  return Form::of(atoms_.size() - 1);
}

Facts::AtomState& Facts::change(Atom atom) {
  changes_.push_back({.atom = atom, .before = atoms_[atom]});
  return atoms_[atom];
}

uint32_t Facts::addFact(Condition condition) {
  std::vector<Atom> atoms;
  atoms.reserve(Form::kMaxTerms);
  for (const Form& form : condition | std::views::join) {
    for (const Term& term : form.terms()) atoms.push_back(term.atom);
  }
  std::ranges::sort(atoms);
  atoms.erase(std::ranges::unique(atoms).begin(), atoms.end());
  facts_.push_back({.condition = std::move(condition), .atoms = std::move(atoms)});
  return facts_.size() - 1;
}

void Facts::define(Condition condition) {
  condition = simplified(std::move(condition));
  if (condition.empty() || condition.front().empty()) return;
  const uint32_t id = addFact(std::move(condition));
  AtomState& owner = change(facts_[id].atoms.back());
  facts_[id].previousDefinition = std::exchange(owner.lastDefinition, id);
}

bool Facts::assume(Condition condition) {
  condition = simplified(std::move(condition));
  if (condition.empty()) return false;
  if (condition.front().empty()) return true;
  ++generation_;
  if (condition.size() == 1 &&
      !std::ranges::all_of(condition.front(), [&](const Form& form) { return tighten(form); })) {
    return false;
  }
  const uint32_t id = addFact(std::move(condition));
  const Fact& fact = facts_[id];
  for (const Atom atom : fact.atoms) markGuarded(atom);
  const bool isInRanges = fact.condition.size() == 1 && fact.atoms.size() == 1;
  if (!isInRanges) active_.push_back(id);
  return true;
}

// Narrows each atom's range to what the constraint leaves it when the others are at their best.
bool Facts::tighten(const Form& constraint) {
  const Wide slack = quickRange(constraint).high;
  if (slack < 0) return false;
  for (const Term& term : constraint.terms()) {
    const Interval range = atoms_[term.atom].range;
    const Wide play = floorDiv(slack, magnitude(term.factor));
    if (play >= range.high - range.low) continue;
    change(term.atom).range = term.factor > 0
                                  ? Interval{.low = range.high - play, .high = range.high}
                                  : Interval{.low = range.low, .high = range.low + play};
  }
  return true;
}

void Facts::markGuarded(Atom atom) {
  if (atoms_[atom].isGuarded || active_.size() >= kMaxActiveFacts) return;
  change(atom).isGuarded = true;
  for (uint32_t id = atoms_[atom].lastDefinition; id != kNoFact;
       id = facts_[id].previousDefinition) {
    active_.push_back(id);
    for (const Atom other : facts_[id].atoms) markGuarded(other);
  }
}

Condition Facts::simplified(Condition condition) const {
  std::erase_if(condition, [&](Conjunction& alternative) {
    return std::ranges::any_of(alternative,
                               [&](const Form& form) { return quickRange(form).high < 0; });
  });
  for (Conjunction& alternative : condition) {
    std::erase_if(alternative,
                  [&](const Form& form) { return !form.isValid() || quickRange(form).low >= 0; });
    if (alternative.empty()) return always();
  }
  return condition;
}

Form Facts::resolved(const Form& form) const {
  if (!form.isValid()) return form;
  Form result;
  Wide constant = form.constant();
  for (const Term& term : form.terms()) {
    const Interval& range = atoms_[term.atom].range;
    if (range.isPoint()) {
      constant += term.factor * range.low;
    } else {
      result.append(term.atom, term.factor);
    }
  }
  result.setConstant(constant);
  return result;
}

Interval Facts::quickRange(const Form& form) const {
  if (!form.isValid()) return {.low = -kInfinity, .high = kInfinity};
  Interval sum{.low = form.constant(), .high = form.constant()};
  for (const Term& term : form.terms()) {
    const Interval& range = atoms_[term.atom].range;
    sum.low += term.factor * (term.factor > 0 ? range.low : range.high);
    sum.high += term.factor * (term.factor > 0 ? range.high : range.low);
  }
  return sum;
}

Interval Facts::range(const Form& form) {
  if (!form.isValid() || form.isConstant()) return quickRange(form);
  for (const KnownRange& known : knownRanges_) {
    if (known.generation == generation_ && known.form.hasSameTerms(form)) {
      return shifted(known.range, form.constant() - known.form.constant());
    }
  }
  const Wide high = maximum(form, -kInfinity);
  const Wide low = high == -kInfinity ? kInfinity : -maximum(-form, -kInfinity);
  const Interval result = low <= high ? Interval{.low = low, .high = high} : Interval{};
  knownRanges_[nextKnownRange_++ % knownRanges_.size()] = {
      .form = form, .range = result, .generation = generation_};
  return result;
}

bool Facts::provesAtLeast(const Form& form, Wide limit) {
  return quickRange(form).low >= limit || (form.isValid() && maximum(-form, -limit) <= -limit);
}

bool Facts::provesWithin(const Form& form, const Interval& limits) {
  return limits.contains(quickRange(form)) ||
         (provesAtLeast(form, limits.low) && provesAtLeast(-form, -limits.high));
}

// Groups of atoms that no fact connects, such as a thread's x and y, are maximised one by one.
Wide Facts::maximum(const Form& form, Wide floor) {
  Form rest = resolved(form);
  if (!rest.isValid()) return quickRange(form).high;
  findRelevant(rest);
  if (relevant_.empty()) return quickRange(rest).high;
  Wide sum = 0;
  while (!rest.isConstant()) {
    startGathering();
    gatherAtom(rest.terms().back().atom, Definitions::Leave);
    gatherConnected(relevant_, Definitions::Leave);
    Form part;
    for (const Term& term : rest.terms()) {
      if (isGathered(term.atom)) part.append(term.atom, term.factor);
    }
    rest = rest - part;
    if (gatheredFacts_.empty()) {
      sum += quickRange(part).high;
      continue;
    }
    if (!poseProblem()) return -kInfinity;
    const Wide stride = part.stride();
    const bool hasFloor = floor != -kInfinity && rest.isConstant();
    problem_.objective = renumbered(part).dividedBy(stride);
    const Wide best = maximizer_.maximize(
        problem_, hasFloor ? floorDiv(floor - sum - rest.constant(), stride) : -kInfinity);
    if (best == -kInfinity) return -kInfinity;
    sum += best * stride;
  }
  return sum + rest.constant();
}

// Collects the definitions of the form's atoms, and the guards that lead to any of those atoms.
void Facts::findRelevant(const Form& form) {
  startGathering();
  for (const Term& term : form.terms()) gatherAtom(term.atom, Definitions::Follow);
  gatherConnected(active_, Definitions::Follow);
  relevant_ = gatheredFacts_;
}

void Facts::startGathering() {
  ++question_;
  gatheredAtoms_.clear();
  gatheredFacts_.clear();
}

// The newest facts come first, in case there are too many.
void Facts::gatherConnected(std::span<const uint32_t> candidates, Definitions definitions) {
  for (size_t before = 0; before != gatheredAtoms_.size();) {
    before = gatheredAtoms_.size();
    for (const uint32_t id : candidates | std::views::reverse) {
      if (facts_[id].lastQuestion != question_ &&
          std::ranges::any_of(facts_[id].atoms, [&](Atom each) { return isGathered(each); })) {
        gatherFact(id, definitions);
      }
    }
  }
}

void Facts::gatherAtom(Atom atom, Definitions definitions) {
  if (isGathered(atom) || atoms_[atom].range.isPoint()) return;
  columns_[atom] = {.question = question_, .position = static_cast<Atom>(gatheredAtoms_.size())};
  gatheredAtoms_.push_back(atom);
  if (definitions == Definitions::Leave) return;
  for (uint32_t id = atoms_[atom].lastDefinition; id != kNoFact;
       id = facts_[id].previousDefinition) {
    gatherFact(id, definitions);
  }
}

void Facts::gatherFact(uint32_t id, Definitions definitions) {
  Fact& fact = facts_[id];
  if (std::exchange(fact.lastQuestion, question_) == question_) return;
  if (gatheredAtoms_.size() >= kMaxGatheredAtoms || gatheredFacts_.size() >= kMaxGatheredFacts) {
    return;
  }
  gatheredFacts_.push_back(id);
  for (const Atom atom : fact.atoms) gatherAtom(atom, definitions);
}

Form Facts::renumbered(const Form& form) const {
  const Form open = resolved(form);
  if (!open.isValid()) return 0;
  Form result = open.constant();
  for (const Term& term : open.terms()) {
    result.append(columns_[term.atom].position, term.factor);
  }
  return result;
}

// False if a gathered fact can no longer hold.
bool Facts::poseProblem() {
  problem_.box.clear();
  problem_.constraints.clear();
  problem_.conditions.clear();
  for (const Atom atom : gatheredAtoms_) problem_.box.push_back(atoms_[atom].range);

  // Dividing by the stride rounds the constant down, which is where 4i < 10 becomes i <= 2.
  const auto translate = [&](const Conjunction& from, Conjunction& to) {
    for (const Form& form : from) {
      if (quickRange(form).low >= 0) continue;
      const Form local = renumbered(form);
      to.push_back(local.dividedBy(local.stride()));
    }
  };
  for (const uint32_t id : gatheredFacts_) {
    const Condition& stated = facts_[id].condition;
    if (stated.size() == 1) {
      translate(stated.front(), problem_.constraints);
      continue;
    }
    const Condition open = simplified(stated);
    if (open.empty()) return false;
    if (open.size() == 1) {
      translate(open.front(), problem_.constraints);
      continue;
    }
    Condition& condition = problem_.conditions.emplace_back();
    for (const Conjunction& alternative : open) translate(alternative, condition.emplace_back());
  }
  return true;
}

}  // namespace cudamem::proof
