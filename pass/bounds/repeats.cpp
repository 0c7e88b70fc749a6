#include "bounds/repeats.h"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/IR/Dominators.h>

#include <map>

#include "bounds/fused_multiplies.h"
#include "bounds/guards.h"

using namespace llvm;

namespace cudamem::pass {
namespace {

// The site stands for the line, the kind and the alignment.
auto identityOf(const Check& check) {
  const Access& access = check.access;
  return std::tuple(check.site, access.address(), access.offsetBytes, access.sizeBytes, access.rows,
                    access.rowStride, access.lanes);
}

bool mayBeRepeated(const Access& access, const Origin& origin) {
  return origin.space == abi::Space::Shared && !access.condition &&
         accessesOf(*access.instruction).list.size() == 1;
}

}  // namespace

void judgeRepeatsOnce(const CheckedFunction& checked, const SourceMarks& marks, SiteTable& sites) {
  CheckCollector collector(checked, marks, sites);
  const DominatorTree tree(checked.function);
  std::vector<std::vector<Check>> runs;  // The first of each dominates the others.
  std::map<decltype(identityOf({})), size_t> latest;
  for (BasicBlock* block : ReversePostOrderTraversal(&checked.function)) {
    fuseMultiplies(*block);
    for (Check& check : collector.collect(*block, mayBeRepeated)) {
      auto [run, isNew] = latest.try_emplace(identityOf(check));
      if (isNew ||
          !tree.dominates(runs[run->second][0].access.instruction, check.access.instruction)) {
        run->second = runs.size();
        runs.emplace_back();
      }
      runs[run->second].push_back(std::move(check));
    }
  }
  erase_if(runs, [](const std::vector<Check>& run) { return run.size() == 1; });
  // All the questions come first: a guard replaces the value that its access loads.
  const auto answers = to_vector(
      map_range(runs, [](const std::vector<Check>& run) { return emitIsAllowed(run[0]); }));
  for (const auto& [run, allowed] : zip_equal(runs, answers)) {
    for (const Check& check : run) {
      check.access.instruction->setNoSanitizeMetadata();
      if (!isa<Constant>(allowed)) performOnlyIf(*check.access.instruction, allowed);
    }
  }
}

}  // namespace cudamem::pass
