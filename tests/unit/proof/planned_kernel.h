// Plans a proof for a kernel's loads, stores, atomics and memory intrinsics, and evaluates it.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "proof/proof.h"
#include "prove/launch_proof.h"

namespace cudamem::test {

// Throws if the text is not valid IR.
std::unique_ptr<llvm::Module> parseModule(const std::string& text, llvm::LLVMContext& context);

// A parameter's bytes, as 64-bit words.
struct Argument {
  // NOLINTBEGIN(google-explicit-constructor)
  Argument(int64_t scalar) : words{scalar} {}
  Argument(std::vector<int64_t> fields) : words(std::move(fields)) {}
  // NOLINTEND(google-explicit-constructor)
  std::vector<int64_t> words;
};

// Roots are numbered in the order of the pointer parameters, and then of the pointers that are
// loaded from by-value parameters.
class PlannedKernel {
 public:
  explicit PlannedKernel(llvm::Function& function);

  [[nodiscard]] const std::vector<pass::ProofQuery>& queries() const { return queries_; }
  [[nodiscard]] const pass::ProofPlan& plan() const { return plan_; }
  [[nodiscard]] const std::vector<uint32_t>& paramSizesBytes() const { return paramSizesBytes_; }
  // A letter for each access in order: A for always, L for at launch, N for never.
  [[nodiscard]] std::string verdicts() const;
  std::optional<pass::ProofTarget> targetOf(llvm::Value* value) const;

  // Holds trivially if nothing was left to the launch.
  proof::Outcome evaluate(const proof::LaunchShape& shape, const std::vector<Argument>& arguments);

 private:
  void addQueries(llvm::Instruction& instruction);

  const llvm::DataLayout& layout_;
  std::vector<llvm::Value*> roots_;
  std::vector<uint32_t> paramSizesBytes_;
  std::vector<pass::ProofQuery> queries_;
  pass::ProofPlan plan_;
  std::optional<proof::LaunchProof> proof_;
};

}  // namespace cudamem::test
