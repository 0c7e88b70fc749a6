#include "variants/check_budget.h"

#include <llvm/IR/InstIterator.h>

#include "analysis/accesses.h"
#include "analysis/pointer_origin.h"
#include "ir/functions.h"

using namespace llvm;

namespace cudamem::pass {
namespace {

// For all of a module's Full variants together: few launches need one.
constexpr size_t kFullBudgetChecks = 400;
// A variant costs as much as this many checks before it has any.
constexpr size_t kChecksPerVariant = 24;

struct Demand {
  const Function* kernel;
  size_t all = 0;
  size_t lean = 0;
};

Demand demandOf(Function& kernel, const SourceMarks& marks) {
  Demand demand{&kernel};
  for (Instruction& instruction : instructions(kernel)) {
    for (const Access& access : accessesOf(instruction).list) {
      const AccessFacts facts = marks.factsOf(instruction);
      if (facts.isExempt || isPlainlyInside(access)) continue;
      demand.all += facts.provedOf(access) < Proved::Always ? 1 : 0;
      demand.lean += facts.provedOf(access) < Proved::AtLaunch ? 1 : 0;
    }
  }
  return demand;
}

}  // namespace

DenseMap<const Function*, Allowance> shareBudget(ArrayRef<Function*> functions,
                                                 const SourceMarks& marks) {
  SmallVector<Demand> demands;
  for (Function* function : functions) {
    if (isKernel(*function)) demands.push_back(demandOf(*function, marks));
  }
  std::ranges::sort(demands, {}, [](const Demand& demand) {
    return std::pair(demand.all, demand.kernel->getName());
  });
  DenseMap<const Function*, Allowance> allowances;
  size_t spent = 0;
  for (const Demand& demand : demands) {
    spent += demand.all + kChecksPerVariant;
    allowances[demand.kernel] = {.lean = demand.lean <= kVariantBudgetChecks,
                                 .full = spent <= kFullBudgetChecks,
                                 .needsSimpleChecks = demand.all > kVariantBudgetChecks};
  }
  return allowances;
}

}  // namespace cudamem::pass
