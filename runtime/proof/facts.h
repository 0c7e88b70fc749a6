// What is known about the atoms at one point of a kernel, and the ranges that follow from it.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "proof/form.h"
#include "proof/maximizer.h"

namespace cudamem::proof {

class Facts {
 public:
  struct Mark {
    size_t atoms;
    size_t facts;
    size_t active;
    size_t changes;
  };
  [[nodiscard]] Mark mark() const;
  // Forgets the atoms and facts that came after the mark.
  void rollBack(const Mark& mark);

  // A new atom, or a constant if the range leaves no choice. Invalid if the range is too large.
  Form addAtom(const Interval& range);

  // States what the newest atom in the condition means. Some value of that atom must meet the
  // condition whatever the older ones are, so that questions which do not involve it can ignore it.
  void define(Condition condition);

  // States what a guard tells. False if that is seen to be impossible; roll back then.
  bool assume(Condition condition);

  // The same condition, without the parts that the atoms' own ranges decide.
  [[nodiscard]] Condition simplified(Condition condition) const;
  // The same value, with constants for the atoms that have only one value left.
  [[nodiscard]] Form resolved(const Form& form) const;

  // By the atoms' own ranges alone.
  [[nodiscard]] Interval quickRange(const Form& form) const;
  // By all facts. Empty if they turn out to contradict each other.
  Interval range(const Form& form);
  bool provesAtLeast(const Form& form, Wide limit);
  bool provesWithin(const Form& form, const Interval& limits);

  [[nodiscard]] uint64_t work() const { return maximizer_.work(); }

 private:
  static constexpr uint32_t kNoFact = ~uint32_t{0};

  struct AtomState {
    Interval range;
    uint32_t lastDefinition = kNoFact;
    bool isGuarded = false;  // A guard bears on it, so its definitions bear on other atoms.
  };
  struct Fact {
    Condition condition;
    std::vector<Atom> atoms;  // Sorted.
    uint32_t previousDefinition = kNoFact;
    uint64_t lastQuestion = 0;
  };
  struct Change {
    Atom atom;
    AtomState before;
  };
  struct KnownRange {
    Form form = Form::invalid();
    Interval range;
    uint64_t generation = 0;
  };
  // Where an atom stands in the problem that is being posed.
  struct Column {
    uint64_t question = 0;
    Atom position = 0;
  };
  enum class Definitions : uint8_t { Follow, Leave };

  AtomState& change(Atom atom);
  uint32_t addFact(Condition condition);
  bool tighten(const Form& constraint);
  void markGuarded(Atom atom);

  Wide maximum(const Form& form, Wide floor);
  void findRelevant(const Form& form);
  void startGathering();
  void gatherConnected(std::span<const uint32_t> candidates, Definitions definitions);
  void gatherAtom(Atom atom, Definitions definitions);
  void gatherFact(uint32_t id, Definitions definitions);
  [[nodiscard]] bool isGathered(Atom atom) const { return columns_[atom].question == question_; }
  [[nodiscard]] Form renumbered(const Form& form) const;
  bool poseProblem();

  std::vector<AtomState> atoms_;
  std::vector<Fact> facts_;
  std::vector<uint32_t> active_;  // Guards, and the definitions of guarded atoms.
  std::vector<Change> changes_;

  // Unrolled code asks for the same terms again and again.
  std::array<KnownRange, 8> knownRanges_;
  size_t nextKnownRange_ = 0;
  uint64_t generation_ = 1;

  uint64_t question_ = 0;
  std::vector<Column> columns_;
  std::vector<uint32_t> relevant_;
  std::vector<Atom> gatheredAtoms_;
  std::vector<uint32_t> gatheredFacts_;
  Problem problem_;
  Maximizer maximizer_;
};

}  // namespace cudamem::proof
