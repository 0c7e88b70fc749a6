// Works out, from a launch's arguments and shape, how far a kernel can reach from each root.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "proof/launch_shape.h"

namespace cudamem::proof {

// The bytes that the covered accesses may touch, relative to a root. None if begin >= end.
struct Reach {
  int64_t begin = 0;
  int64_t end = 0;
  uint32_t alignment = 1;  // The accesses are aligned if the root is a multiple of this.
};

struct Outcome {
  bool holds = false;        // If not, nothing is known, and that is no finding.
  std::vector<Reach> roots;  // By root index; may be shorter than the kernel's list.
};

// One kernel's proof, with a cache of outcomes. Not thread-safe.
class LaunchProof {
 public:
  // Gives nothing for a program that is malformed or reads outside parameters of these sizes.
  static std::optional<LaunchProof> parse(std::span<const uint8_t> program,
                                          std::span<const uint32_t> paramSizesBytes);

  LaunchProof(LaunchProof&&) noexcept;
  LaunchProof& operator=(LaunchProof&&) noexcept;
  ~LaunchProof();

  // `params` points to each parameter's value. The result lasts until the next call. A repeated
  // launch costs a hash of the scalars that matter; while a small kernel's scalars keep changing, a
  // launch is given up on until it recurs, since checking it once is cheaper than proving it.
  const Outcome& evaluate(const LaunchShape& shape, const void* const* params);

 private:
  struct Impl;
  explicit LaunchProof(std::unique_ptr<Impl> impl);
  std::unique_ptr<Impl> impl_;
};

}  // namespace cudamem::proof
