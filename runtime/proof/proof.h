// Works out, from a launch's arguments and shape, how far a kernel can reach from each root.
#pragma once

#include <boost/container/small_vector.hpp>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "proof/launch_shape.h"

namespace cudamem::proof {

// The bytes that the covered accesses may touch, relative to a root. None if begin >= end.
struct Reach {
  int64_t begin = 0;
  int64_t end = 0;
  uint32_t alignment = 1;  // The accesses are aligned if the root is a multiple of this.
};

struct Outcome {
  bool holds = false;  // If not, nothing is known, and that is no finding.
  // By root index; may be shorter than the kernel's list.
  boost::container::small_vector<Reach, 8> roots;
};

// How often a launch is going to run, as far as the caller knows.
enum class Runs : uint8_t { Once, Often };

// One kernel's proof, with a cache of outcomes. Thread-safe, and no thread waits for another's
// proof.
class LaunchProof {
 public:
  // Gives nothing for a program that is malformed or reads outside parameters of these sizes.
  static std::optional<LaunchProof> parse(std::span<const uint8_t> program,
                                          std::span<const uint32_t> paramSizesBytes);

  LaunchProof(LaunchProof&&) noexcept;
  LaunchProof& operator=(LaunchProof&&) noexcept;
  ~LaunchProof();

  // `params` points to each parameter's value. A repeated launch costs a hash of the scalars that
  // matter; while a small kernel's scalars keep changing, a launch that runs once is given up on
  // until it recurs, since checking it is cheaper than proving it.
  Outcome evaluate(const LaunchShape& shape, const void* const* params, Runs runs = Runs::Once);

 private:
  struct Impl;
  explicit LaunchProof(std::unique_ptr<Impl> impl);
  std::unique_ptr<Impl> impl_;
};

}  // namespace cudamem::proof
