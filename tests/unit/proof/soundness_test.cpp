// Compares proofs of random kernels with what every thread really does.
// CUDAMEM_PROOF_SEEDS=N runs N kernels for each pipeline instead of the usual few.

#include <gtest/gtest.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <llvm/Support/Error.h>

#include <climits>
#include <cstdlib>

#include "interpreter.h"
#include "kernel_text.h"
#include "proof/solver.h"
#include "prove/proof_translator.h"
#include "random_ir.h"

namespace cudamem::test {
namespace {

constexpr int kUsualSeeds = 60;
constexpr int kLaunches = 3;
constexpr uint64_t kTileBytes = 256;
// The two roots and @tile, far enough apart to tell from an address which was meant.
constexpr std::array<uint64_t, 3> kStarts{uint64_t{1} << 58, uint64_t{1} << 59, kVariableAddress};

struct Store {
  size_t target;  // Index into kStarts.
  int64_t offset;
  uint64_t alignment;

  Store(uint64_t address, uint64_t alignment)
      : target(address < kStarts[1] - (kStarts[0] / 2) ? 0
               : address < kStarts[2] - kStarts[0]     ? 1
                                                       : 2),
        offset(static_cast<int64_t>(address - kStarts[target])),
        alignment(alignment) {}

  [[nodiscard]] bool isAligned() const { return offset % static_cast<int64_t>(alignment) == 0; }
  [[nodiscard]] bool fitsTile() const {
    return target == 2 && isAligned() && offset >= 0 && offset + 4 <= int64_t{kTileBytes};
  }
  [[nodiscard]] bool isWithin(const proof::Outcome& outcome) const {
    if (target == 2) return fitsTile();
    if (target >= outcome.roots.size()) return false;
    const proof::Reach& reach = outcome.roots[target];
    return isAligned() && reach.alignment >= alignment && reach.begin <= offset &&
           offset + 4 <= reach.end;
  }
};

// The solver's answer for every access, also for those that the planner would leave to checks.
class AllExtents {
 public:
  AllExtents(llvm::Function& function, const PlannedKernel& planned) {
    const auto targetOf = [&](llvm::Value* value) { return planned.targetOf(value); };
    pass::ProofTranslator translator(function, targetOf, program_);
    for (const pass::ProofQuery& query : planned.queries()) {
      const auto accesses = translator.accessesOf(query);
      if (!accesses) continue;
      for (const proof::Access& access : *accesses) {
        program_.accesses.push_back(access);
        owners_.push_back(query.at);
      }
    }
    translator.finish();
  }

  void solve(const proof::LaunchShape& shape, std::span<const int64_t> arguments) {
    std::vector<uint64_t> inputs;
    for (const proof::Input& input : program_.inputs) {
      const auto bits = static_cast<uint64_t>(arguments[input.param]);
      const bool isPointer = input.kind == proof::Input::Kind::Pointer;
      inputs.push_back(isPointer ? proof::summarizePointer(bits, input.lowBits) : bits);
    }
    extents_ = proof::Solver(program_).solve(proof::Launch::of(shape, inputs));
  }

  [[nodiscard]] bool allows(const llvm::Instruction& at, const Store& store) const {
    bool isDescribed = false;
    for (const auto& [owner, access, extent] : llvm::zip(owners_, program_.accesses, extents_)) {
      if (owner != &at) continue;
      isDescribed = true;
      const bool isRoot = access.target.kind == proof::Target::Kind::Root;
      if ((isRoot ? access.target.value : 2) != store.target) continue;
      const proof::Wide offset = store.offset - access.begin;
      if (extent.offsets.contains({.low = offset, .high = offset}) &&
          (store.isAligned() || !extent.isAligned)) {
        return true;
      }
    }
    return !isDescribed;
  }

 private:
  proof::Program program_;
  std::vector<const llvm::Instruction*> owners_;
  std::vector<proof::Extent> extents_;
};

struct Tally {
  int always = 0;
  int atLaunch = 0;
  int atTheEdge = 0;
};

void optimize(llvm::Module& module, const char* pipeline) {
  LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
  llvm::cantFail(llvm::unwrap(LLVMRunPasses(llvm::wrap(&module), pipeline, nullptr, options)));
  LLVMDisposePassBuilderOptions(options);
}

int64_t randomScalar(std::mt19937_64& random) {
  const auto small = static_cast<int64_t>(random() % 12);
  const std::array choices{small,  small,           small,          small + 8,
                           -small, INT_MAX - small, INT_MIN + small};
  return choices[random() % (random() % 3 == 0 ? choices.size() : 4)];
}

void checkKernel(uint64_t seed, const char* pipeline, Tally& tally) {
  std::mt19937_64 random(seed);
  llvm::LLVMContext context;
  const std::unique_ptr<llvm::Module> module = parseModule(randomKernel(random), context);
  optimize(*module, pipeline);
  llvm::Function& function = *module->getFunction("k");
  PlannedKernel planned(function);
  AllExtents extents(function, planned);

  for (int launch = 0; launch < kLaunches && !testing::Test::HasFailure(); ++launch) {
    const auto upTo = [&](uint32_t limit) { return static_cast<uint32_t>(1 + (random() % limit)); };
    const proof::LaunchShape shape{
        .grid = {upTo(3), 1, 1}, .block = {upTo(9), upTo(2), 1}, .dynamicSharedBytes = 0};
    const std::array<int64_t, 5> arguments{kStarts[0], kStarts[1], randomScalar(random),
                                           randomScalar(random), randomScalar(random)};
    const proof::Outcome outcome = planned.evaluate(shape, {arguments.begin(), arguments.end()});
    extents.solve(shape, arguments);
    interpret(
        function, shape, arguments, random, [&](const llvm::Instruction& at, uint64_t address) {
          const auto query = std::ranges::find(planned.queries(), &at, &pass::ProofQuery::at);
          const pass::Proved verdict = planned.plan().verdicts[query - planned.queries().begin()];
          const Store store(address, query->alignment);
          bool isSound = extents.allows(at, store);
          if (verdict == pass::Proved::Always) {
            ++tally.always;
            isSound &= store.fitsTile();
          } else if (verdict == pass::Proved::AtLaunch && outcome.holds) {
            ++tally.atLaunch;
            isSound &= store.isWithin(outcome);
            tally.atTheEdge +=
                isSound && store.target < 2 && store.offset + 4 == outcome.roots[store.target].end;
          }
          if (isSound || testing::Test::HasFailure()) return;
          std::string text;
          llvm::raw_string_ostream(text) << at << "\n" << function;
          ADD_FAILURE() << "seed " << seed << ", arguments " << testing::PrintToString(arguments)
                        << ", grid " << shape.grid[0] << ", block "
                        << testing::PrintToString(shape.block) << ": offset " << store.offset
                        << " at" << text;
        });
  }
}

void checkKernels(uint64_t firstSeed, const char* pipeline) {
  const char* setting = std::getenv("CUDAMEM_PROOF_SEEDS");
  const int seeds = setting != nullptr ? std::atoi(setting) : kUsualSeeds;
  Tally tally;
  for (int i = 0; i < seeds && !testing::Test::HasFailure(); ++i)
    checkKernel(firstSeed + i, pipeline, tally);
  // A solver that proved nothing, or only loosely, would be sound too.
  EXPECT_GT(tally.always, seeds);
  EXPECT_GT(tally.atLaunch, 10 * seeds);
  EXPECT_GT(tally.atTheEdge, seeds);
}

TEST(ProofSoundness, HoldsForUnoptimizedKernels) { checkKernels(0, "mem2reg,loop-simplify"); }

TEST(ProofSoundness, HoldsForRotatedLoops) {
  checkKernels(1'000'000, "mem2reg,simplifycfg,loop(loop-rotate),lcssa");
}

TEST(ProofSoundness, HoldsForOptimizedKernels) {
  checkKernels(2'000'000, "thinlto-pre-link<O2>,function(loop-simplify,lcssa)");
}

}  // namespace
}  // namespace cudamem::test
