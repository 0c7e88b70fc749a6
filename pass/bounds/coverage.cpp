#include "bounds/coverage.h"

#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/InstIterator.h>

#include "analysis/accesses.h"

using namespace llvm;

namespace cudamem::pass {
namespace {

constexpr char kPassName[] = "cudamem";

bool isWanted(const Function& function) {
  return function.getContext().getDiagHandlerPtr()->isMissedOptRemarkEnabled(kPassName);
}

// At the user's line, even if the access is in a header.
void remark(const Instruction& instruction, StringRef reason, const SystemFolders& system) {
  const DILocation* location = instruction.getDebugLoc();
  while (location != nullptr && location->getInlinedAt() != nullptr &&
         frameOf(*location, system).isSystem) {
    location = location->getInlinedAt();
  }
  instruction.getContext().diagnose(
      OptimizationRemarkMissed(kPassName, "Unchecked", DebugLoc(location), instruction.getParent())
      << "access not checked: " << reason);
}

}  // namespace

void remarkOnGaps(Function& function, PointerOrigins& origins, const SourceMarks& marks,
                  const SystemFolders& system) {
  if (!isWanted(function)) return;
  for (Instruction& instruction : instructions(function)) {
    const Accesses accesses = accessesOf(instruction);
    if (!accesses.uncheckedReason.empty()) remark(instruction, accesses.uncheckedReason, system);
    if (accesses.list.empty()) continue;
    if (marks.factsOf(instruction).isExempt) {
      if (instruction.getDebugLoc() && !frameOf(*instruction.getDebugLoc(), system).isSystem) {
        remark(instruction, "its function is exempt", system);
      }
    } else if (any_of(accesses.list, [&](const Access& access) {
                 return (origins.originOf(access.address(), access.space).kinds & kUnbounded) != 0;
               })) {
      remark(instruction, "we cannot tell which variable its address came from", system);
    }
  }
}

void remarkOnExemptFunction(const Function& function) {
  if (!isWanted(function)) return;
  function.getContext().diagnose(OptimizationRemarkMissed(kPassName, "Exempt", &function)
                                 << "function not checked: it is exempt");
}

}  // namespace cudamem::pass
