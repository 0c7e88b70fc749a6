#include "proof/solver.h"

namespace cudamem::proof {

Solver::Solver(const Program& program)
    : program_(program), contents_(program.scopes.size()), evaluator_(program) {
  for (uint32_t id = 0; id < program.accesses.size(); ++id) {
    contents_[program.accesses[id].scope].accesses.push_back(id);
  }
  for (uint32_t id = program.scopes.size() - 1; id > 0; --id) {
    if (contents_[id].accesses.empty() && contents_[id].scopes.empty()) continue;
    contents_[program.scopes[id].parent].scopes.push_back(id);
  }
}

const std::vector<Extent>& Solver::solve(const Launch& launch, ClosedGuards closedGuards) {
  closedGuards_ = closedGuards;
  extents_.assign(program_.accesses.size(), {});
  evaluator_.begin(launch);
  visit(0);
  return extents_;
}

void Solver::visit(uint32_t scope) {
  const uint32_t guard = program_.scopes[scope].guard;
  {
    const Evaluator::Excursion inside(evaluator_);
    if (guard == kNone || evaluator_.assume(guard)) {
      visitLoop(scope);
      return;
    }
  }
  if (closedGuards_ == ClosedGuards::Ignore) {
    const Evaluator::Excursion unguarded(evaluator_);
    visitLoop(scope);
  }
}

void Solver::visitLoop(uint32_t scope) {
  const uint32_t loop = program_.scopes[scope].loop;
  std::vector<Evaluator::LoopState> states;
  if (loop != kNone) {
    states = evaluator_.unroll(loop);
    if (states.empty()) evaluator_.enterAnyIteration(loop);
  }
  if (states.empty()) visitContents(scope);
  const ClosedGuards closedGuards = closedGuards_;
  for (size_t iteration = 0; iteration < states.size(); ++iteration) {
    // The exit's guard is what keeps the code after the loop from being visited each time.
    closedGuards_ = iteration + 1 < states.size() ? ClosedGuards::Respect : closedGuards;
    const Evaluator::Excursion inside(evaluator_);
    evaluator_.enterIteration(loop, static_cast<Wide>(iteration), states[iteration]);
    visitContents(scope);
  }
}

void Solver::visitContents(uint32_t scope) {
  for (const uint32_t id : contents_[scope].accesses) {
    const Access& access = program_.accesses[id];
    const Form offset = evaluator_.exactValue(access.offset, Sign::Signed);
    const Interval offsets = evaluator_.range(offset);
    if (offsets.isEmpty()) continue;
    Extent& extent = extents_[id];
    extent.offsets = extent.offsets.hull(offsets);
    extent.isAligned &= evaluator_.provesMultiple(offset + access.begin, access.alignment);
  }
  for (const uint32_t inner : contents_[scope].scopes) visit(inner);
}

}  // namespace cudamem::proof
