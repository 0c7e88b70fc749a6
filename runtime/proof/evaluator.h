// Gives a program's nodes their forms, under the guards that have been assumed so far.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "proof/arithmetic.h"
#include "proof/facts.h"
#include "proof/launch_shape.h"
#include "proof/program.h"

namespace cudamem::proof {

// What is known about a launch.
struct Launch {
  std::array<Interval, 6> shape;     // As Op::Shape numbers them.
  std::span<const uint64_t> inputs;  // One per Program::inputs, or empty if they are unknown.

  static Launch of(const LaunchShape& shape, std::span<const uint64_t> inputs);
};

// All that a proof may learn of a pointer input, so that other bits stay out of cache keys.
uint64_t summarizePointer(uint64_t address, unsigned lowBits);

// The members are defined in evaluator.cpp (values), bitwise.cpp, conditions.cpp and loops.cpp.
class Evaluator {
 public:
  // What a loop carries into one iteration.
  struct CarriedValue {
    uint32_t node;
    Interval range;
    Wide alignment;

    bool operator==(const CarriedValue&) const = default;
  };
  using LoopState = std::vector<CarriedValue>;

  // Undoes all that is assumed, bound or evaluated during its life.
  class Excursion {
   public:
    explicit Excursion(Evaluator& evaluator);
    Excursion(const Excursion&) = delete;
    Excursion& operator=(const Excursion&) = delete;
    ~Excursion();

   private:
    Evaluator& evaluator_;
    Facts::Mark facts_;
    size_t derived_;
    size_t bindings_;
    size_t iterationScopes_;
  };

  // The program must be well-formed and outlive this.
  explicit Evaluator(const Program& program);

  // The launch must last until the next call. No excursion may be under way.
  void begin(const Launch& launch);

  // False if the condition is seen to be impossible; end the excursion then.
  bool assume(uint32_t node, bool truth = true);
  Form exactValue(uint32_t node, Sign sign);
  Interval range(const Form& form) { return facts_.range(form); }
  bool provesMultiple(const Form& form, Wide divisor);

  // For a loop that has just been reached: the state of each iteration, if it scales a value and
  // soon ends, as a tree reduction does. Otherwise nothing.
  std::vector<LoopState> unroll(uint32_t loop);
  void enterIteration(uint32_t loop, const Form& iteration, const LoopState& state);
  void enterAnyIteration(uint32_t loop);

  // Steps since begin(), each a fraction of a microsecond.
  [[nodiscard]] uint64_t work() const { return work_ + facts_.work() - factsWorkAtBegin_; }
  // The most iterations that a loop has been found to need since begin().
  [[nodiscard]] uint64_t longestLoop() const { return longestLoop_; }

 private:
  struct Binding {
    uint32_t node;
    uint32_t previous;
    Form form;
  };
  // Hides the values that vary in a loop, while another of its iterations is looked at.
  struct IterationScope {
    LoopSet loop;
    size_t bindings;
  };
  // A guess that a value is `base` + `slope` * the iteration number.
  struct Line {
    Form base;
    Wide slope = 0;
  };
  enum class Entry : uint8_t { Assumed, NotAssumed };
  class Descent;

  [[nodiscard]] const Node& at(uint32_t node) const { return program_.nodes[node]; }
  [[nodiscard]] bool isExhausted() const { return work() > workLimit_; }
  [[nodiscard]] const Form* lookUp(uint32_t node) const;
  void bind(uint32_t node, const Form& form);
  Form value(uint32_t node);
  std::optional<Wide> constantValue(uint32_t node);
  Form compute(uint32_t id);
  Form input(const Node& node);
  Form ringOperation(const Node& node);
  Form ringResult(const Node& node, const Form& a, const Form& b);
  template <class Compute>
  Form keepingPromises(const Node& node, Compute computeAs);
  Form zeroExtension(const Node& node);
  Form rightShift(const Node& node);
  Form division(const Node& node);
  Form extremum(const Node& node);
  Form selection(const Node& node);

  Form bitwise(const Node& node);
  Form bitwiseWithConstant(const Node& node, const Form& form, uint64_t constant);
  Form bitwiseOfUnknowns(const Node& node, uint64_t firstBits, uint64_t secondBits);
  uint64_t possibleBits(uint32_t id, unsigned depth);

  [[nodiscard]] std::optional<uint32_t> negatedOperand(const Node& node) const;
  Condition condition(uint32_t id, bool truth);
  Condition equality(const Node& node, bool truth);
  Condition ordering(const Node& node, Sign sign, bool truth);

  Form carried(uint32_t id);
  std::optional<Wide> constantStep(const Recurrence& recurrence);
  void analyzeLoop(uint32_t loop, Entry entry);
  Form boundIterations(uint32_t loop, Entry entry);
  void guessLimits(uint32_t loop, uint32_t id, bool truth, std::vector<Line>& limits);
  std::optional<Line> guessLine(uint32_t loop, uint32_t id, Sign sign);
  bool goesRound(uint32_t loop, Entry entry, const Form& iteration, const LoopState& state);
  CarriedValue summarize(uint32_t node, uint32_t source);
  LoopState firstState(uint32_t loop);
  std::optional<LoopState> nextState(uint32_t loop, Entry entry, const Form& iteration,
                                     const LoopState& state);
  LoopState invariantState(uint32_t loop, Entry entry, const Form& iteration);
  [[nodiscard]] const Recurrence* recurrenceOf(uint32_t node) const;

  const Program& program_;
  const std::vector<LoopSet> variance_;
  const uint64_t workLimit_;
  const Launch* launch_ = nullptr;
  Facts facts_;
  Arithmetic arithmetic_{facts_};
  std::vector<uint32_t> bindingOf_;  // By node.
  std::vector<Binding> bindings_;
  std::vector<IterationScope> iterationScopes_;
  uint64_t work_ = 0;
  uint64_t longestLoop_ = 0;
  uint64_t factsWorkAtBegin_ = 0;
  unsigned depth_ = 0;
};

// One level of recursion, which is refused once the stack is deep or the work has run out.
class Evaluator::Descent {
 public:
  explicit Descent(Evaluator& evaluator) : evaluator_(evaluator) {
    ++evaluator_.depth_;
    ++evaluator_.work_;
  }
  Descent(const Descent&) = delete;
  Descent& operator=(const Descent&) = delete;
  ~Descent() { --evaluator_.depth_; }

  [[nodiscard]] bool isRefused() const {
    return evaluator_.depth_ > kMaxDepth || evaluator_.isExhausted();
  }

 private:
  static constexpr unsigned kMaxDepth = 80;
  Evaluator& evaluator_;
};

// Computes a result as signed and as unsigned, as far as the node promises that it does not wrap.
// Where it does wrap, it may be anything.
template <class Compute>
Form Evaluator::keepingPromises(const Node& node, Compute computeAs) {
  Form result;
  Condition wraps;
  for (const Sign sign : {Sign::Unsigned, Sign::Signed}) {
    if ((node.promises & (sign == Sign::Signed ? kNoSignedWrap : kNoUnsignedWrap)) == 0) continue;
    result = computeAs(sign);
    if (!result.isValid()) return result;
    const Interval limits = limitsOf(node.width, sign);
    if (facts_.provesWithin(result, limits)) continue;
    wraps.push_back({limits.low - 1 - result});
    wraps.push_back({result - limits.high - 1});
  }
  if (wraps.empty()) return result;
  const Sign sign = (node.promises & kNoSignedWrap) != 0 ? Sign::Signed : Sign::Unsigned;
  const Form outcome = arithmetic_.anyLike(result, node.width, limitsOf(node.width, sign));
  facts_.define(either(equal(outcome, result), wraps));
  return outcome;
}

}  // namespace cudamem::proof
