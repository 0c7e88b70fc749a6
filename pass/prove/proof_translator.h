// Translates the parts of a function that its addresses and guards depend on into a proof program.
#pragma once

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/SmallVector.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/PostDominators.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Operator.h>

#include <cstdint>
#include <optional>
#include <vector>

#include "ir/functions.h"
#include "proof/program.h"
#include "prove/proof_nodes.h"
#include "prove/proof_query.h"

namespace cudamem::pass {

// Names of Index nodes. Those below kLaneIndex are threadIdx and blockIdx, as Op::Shape has them.
inline constexpr int64_t kLaneIndex = 6;
inline constexpr int64_t kByteIndex = 7;
inline constexpr int64_t kRowIndex = 8;

// The members are defined in proof_values.cpp, proof_addresses.cpp and proof_control.cpp.
class ProofTranslator {
 public:
  ProofTranslator(llvm::Function& function, TargetOf targetOf, proof::Program& program);

  // Accesses that together stand for the query, or nothing if its target is unknown.
  std::optional<llvm::SmallVector<proof::Access, 1>> accessesOf(const ProofQuery& query);

  // Fills in the loops. The program is well-formed only after this.
  void finish();

 private:
  // What a node says about a value: the number itself or, for an address, the offset from its base,
  // or which base that is.
  enum class Facet : uint8_t { Number, Offset, Base };
  struct Base {
    llvm::Value* start;
    ProofTarget target;
  };
  using BaseSet = llvm::SmallVector<uint32_t, 2>;  // Empty if not all are known.
  struct PendingPhi {
    llvm::PHINode* phi;
    Facet facet;
    uint32_t node;
  };
  // One way in which an address may come about.
  struct Case {
    uint32_t scope;
    uint32_t offset;
    uint32_t base;  // A node too.
  };
  // The blocks on the forward paths from a block's immediate dominator to it.
  struct Region {
    llvm::BasicBlock* end = nullptr;
    llvm::SmallDenseSet<llvm::BasicBlock*, 8> blocks;
    llvm::SmallDenseMap<llvm::BasicBlock*, uint32_t, 8> results;
  };
  using Arrival = llvm::function_ref<uint32_t(llvm::BasicBlock*)>;

  uint32_t translate(llvm::Value* value, Facet facet);
  uint32_t number(llvm::Value* value) { return translate(value, Facet::Number); }
  [[nodiscard]] unsigned widthOf(const llvm::Value* value, Facet facet) const;
  [[nodiscard]] bool isScalar(const llvm::Value* value) const;
  uint32_t unknown(const llvm::Value* value, Facet facet);
  std::optional<uint32_t> computeNumber(llvm::Value* value);
  uint32_t comparison(llvm::CmpPredicate predicate, llvm::Value* left, llvm::Value* right);
  uint32_t laneIndex();
  std::optional<uint32_t> assemblyResult(llvm::CallInst& call);
  std::optional<uint32_t> callResult(llvm::CallInst& call);
  std::optional<proof::Input> inputOf(llvm::Value* value);
  std::optional<uint32_t> merge(llvm::Value* value, Facet facet);

  std::optional<uint32_t> baseAt(llvm::Value* value);
  BaseSet basesOf(llvm::Value* address);
  std::optional<uint32_t> computeAddress(llvm::Value* value, Facet facet);
  std::optional<uint32_t> elementOffset(llvm::GEPOperator& element);
  std::optional<uint32_t> pointerNumber(llvm::Value* pointer, uint8_t lowBits);
  std::optional<uint32_t> offsetOf(const ProofQuery& query);
  uint32_t scopeOf(const ProofQuery& query, uint32_t size);
  void addPartAccesses(llvm::Value* part, uint32_t scope, uint32_t offset, uint32_t size,
                       llvm::SmallVectorImpl<proof::Access>& accesses);
  llvm::SmallVector<Case, 1> casesOf(const Case& whole);

  uint32_t loopOf(const llvm::Loop* loop);
  std::optional<uint32_t> phi(llvm::PHINode& phi, Facet facet);
  std::optional<Region> regionBefore(llvm::BasicBlock* block);
  uint32_t follow(Region& region, llvm::BasicBlock* block, Arrival arrival, uint32_t ifMissed);
  uint32_t edgeCondition(llvm::BasicBlock* from, llvm::BasicBlock* to);
  uint32_t guardOf(llvm::BasicBlock* block);
  [[nodiscard]] llvm::BasicBlock* dominatorOf(const llvm::BasicBlock* block) const;
  uint32_t scopeOf(llvm::BasicBlock* block);
  uint32_t addScope(uint32_t parent, uint32_t guard, uint32_t loop = proof::kNone);
  void describeLoop(uint32_t id);
  void findSteps();

  llvm::Function& function_;
  const llvm::DataLayout& layout_;
  TargetOf targetOf_;
  proof::Program& program_;
  ProofNodes nodes_;
  llvm::DominatorTree dominators_;
  llvm::PostDominatorTree postDominators_;
  llvm::LoopInfo loopInfo_;
  bool isReducible_;

  unsigned depth_ = 0;
  llvm::DenseMap<std::pair<llvm::Value*, uint8_t>, uint32_t> translated_;
  llvm::DenseMap<const llvm::Argument*, bool> isConstant_;

  std::vector<Base> bases_;
  llvm::DenseMap<llvm::Value*, std::optional<uint32_t>> baseAt_;
  llvm::DenseMap<llvm::Value*, BaseSet> basesOf_;
  llvm::DenseMap<std::pair<uint32_t, unsigned>, uint32_t> baseAddresses_;  // By address space too.

  std::vector<const llvm::Loop*> loops_;
  llvm::DenseMap<const llvm::Loop*, uint32_t> loopIds_;
  std::vector<PendingPhi> pendingPhis_;
  llvm::DenseMap<const llvm::BasicBlock*, uint32_t> guards_;
  llvm::DenseMap<const llvm::BasicBlock*, uint32_t> blockScopes_;
  llvm::DenseMap<std::tuple<uint32_t, uint32_t, uint32_t>, uint32_t> scopeIds_;
  std::vector<uint32_t> scopeDepths_;
};

}  // namespace cudamem::pass
