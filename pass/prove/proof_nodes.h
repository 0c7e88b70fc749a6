// Adds nodes to a proof program, sharing equal ones.
#pragma once

#include <llvm/ADT/DenseMap.h>

#include <cstdint>
#include <optional>
#include <tuple>

#include "proof/program.h"

namespace cudamem::pass {

class ProofNodes {
 public:
  // A 64-bit node, split into a constant and the rest.
  struct Sum {
    uint32_t rest;
    int64_t constant;
  };

  explicit ProofNodes(proof::Program& program) : program_(program) {}

  // By value, since adding a node moves the others.
  proof::Node operator[](uint32_t id) const { return program_.nodes[id]; }
  [[nodiscard]] std::optional<int64_t> constantOf(uint32_t id) const;
  [[nodiscard]] bool isTrue(uint32_t id) const { return constantOf(id).value_or(0) != 0; }

  uint32_t constant(unsigned width, int64_t value);
  uint32_t truth(bool value) { return constant(1, value ? 1 : 0); }
  uint32_t input(unsigned width, const proof::Input& source);
  uint32_t shape(unsigned which);
  // Equal names give the same value.
  uint32_t index(uint32_t limit, int64_t name);
  // An Unknown, Iteration or Carried node that equals no other.
  uint32_t fresh(proof::Op op, unsigned width, uint32_t loop);

  uint32_t binary(proof::Op op, uint32_t a, uint32_t b, uint8_t promises = 0);
  // Truncates, or extends with `extension`, or does nothing.
  uint32_t resize(uint32_t id, unsigned width, proof::Op extension, uint8_t promises = 0);
  uint32_t select(uint32_t condition, uint32_t a, uint32_t b);
  uint32_t negation(uint32_t condition);

  // Adds 64-bit offsets and keeps their constants outermost, where split() finds them.
  uint32_t sum(uint32_t a, uint32_t b);
  Sum split(uint32_t id);

  // The condition of a select that is a summand of this offset, scaled or extended at most.
  [[nodiscard]] std::optional<uint32_t> findChoice(uint32_t id, unsigned depth = 0) const;
  // The offset with such selects on `condition` replaced by one of their sides.
  uint32_t choosing(uint32_t id, uint32_t condition, bool side, unsigned depth = 0);

 private:
  std::optional<uint32_t> splitComparison(proof::Op op, uint32_t a, uint32_t b);
  uint32_t intern(const proof::Node& node);

  proof::Program& program_;
  unsigned splitDepth_ = 0;
  llvm::DenseMap<std::tuple<uint32_t, uint32_t, uint32_t, uint32_t, int64_t>, uint32_t> known_;
};

}  // namespace cudamem::pass
