#include "prove/launch_proof.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/IR/IntrinsicInst.h>

#include <map>

#include "proof/solver.h"
#include "prove/proof_outlook.h"
#include "prove/proof_pruning.h"
#include "prove/proof_translator.h"

using namespace llvm;

namespace cudamem::pass {
namespace {

constexpr uint32_t kMaxBlockThreads = 1024;
constexpr uint32_t kMaxBlockDepth = 64;
constexpr uint32_t kMaxGridWidth = 0x7fffffff;
constexpr uint32_t kMaxGridHeight = 0xffff;

// One of the accesses that a query consists of.
struct Piece {
  size_t query;
  proof::Access access;
  size_t group = 0;  // Its place among the program's accesses.
};

// Makes the pieces the program's accesses. Those that differ only by a constant become one.
void gather(MutableArrayRef<Piece> pieces, proof::Program& program) {
  std::map<std::array<uint64_t, 6>, size_t> groups;
  program.accesses.clear();
  for (Piece& piece : pieces) {
    const proof::Access& access = piece.access;
    const auto [entry, isNew] =
        groups.try_emplace({access.scope, access.offset, access.alignment,
                            static_cast<uint64_t>(access.begin) % access.alignment,
                            static_cast<uint64_t>(access.target.kind), access.target.value},
                           program.accesses.size());
    if (isNew) program.accesses.push_back(access);
    piece.group = entry->second;
    proof::Access& group = program.accesses[piece.group];
    group.begin = std::min(group.begin, access.begin);
    group.end = std::max(group.end, access.end);
  }
}

std::optional<uint32_t> mostThreadsOf(const Function& function) {
  const uint32_t threads = isKernel(function) ? launchBoundOf(function) : 0;
  return threads != 0 ? std::optional(std::min(threads, kMaxBlockThreads)) : std::nullopt;
}

proof::Launch anyLaunch(const Function& function) {
  const uint32_t threads = mostThreadsOf(function).value_or(kMaxBlockThreads);
  const auto upTo = [](uint32_t size) { return proof::Interval{.low = 1, .high = size}; };
  return {.shape = {upTo(threads), upTo(threads), upTo(std::min(threads, kMaxBlockDepth)),
                    upTo(kMaxGridWidth), upTo(kMaxGridHeight), upTo(kMaxGridHeight)},
          .inputs = {}};
}

// Removes the pieces that are in bounds in any launch.
void dropAlwaysProved(const Function& function, proof::Program& program,
                      std::vector<Piece>& pieces) {
  const auto isVariable = [](const Piece& piece) {
    return piece.access.target.kind == proof::Target::Kind::Variable;
  };
  const auto others = std::ranges::partition(pieces, isVariable);
  gather(MutableArrayRef(pieces).drop_back(others.size()), program);
  proof::Solver solver(program);
  const std::vector<proof::Extent>& extents = solver.solve(anyLaunch(function));
  std::erase_if(pieces, [&](const Piece& piece) {
    const proof::Access& access = piece.access;
    return isVariable(piece) &&
           extents[piece.group].fits(access.begin, access.end, access.target.value);
  });
}

}  // namespace

ProofPlan planProofs(Function& function, ArrayRef<ProofQuery> queries, TargetOf targetOf) {
  ProofPlan plan{.verdicts = std::vector(queries.size(), Proved::Never), .program = {}};
  if (queries.empty()) return plan;

  proof::Program program;
  ProofTranslator translator(function, targetOf, program);
  std::vector<Piece> pieces;
  for (const auto& [position, query] : enumerate(queries)) {
    const auto accesses = translator.accessesOf(query);
    if (!accesses) continue;
    plan.verdicts[position] = Proved::Always;
    for (const proof::Access& access : *accesses) {
      pieces.push_back({.query = position, .access = access});
    }
  }
  translator.finish();

  dropAlwaysProved(function, program, pieces);
  const bool canWait = isKernel(function);
  for (const Piece& piece : pieces) {
    plan.verdicts[piece.query] = canWait ? Proved::AtLaunch : Proved::Never;
  }
  if (!canWait || pieces.empty()) return plan;

  gather(pieces, program);
  const std::vector<bool> isProvable = guessProvable(program, mostThreadsOf(function));
  for (const Piece& piece : pieces) {
    if (!isProvable[piece.group]) plan.verdicts[piece.query] = Proved::Never;
  }
  std::erase_if(pieces,
                [&](const Piece& piece) { return plan.verdicts[piece.query] == Proved::Never; });
  if (pieces.empty()) return plan;
  gather(pieces, program);
  plan.program = proof::encode(pruned(program));
  return plan;
}

}  // namespace cudamem::pass
