// Why a function cannot be lifted.
#pragma once

#include <llvm/ADT/Twine.h>

#include <stdexcept>

namespace cudamem::pass {

// Its text completes "the kernel is not checked, because".
class Unsupported : public std::runtime_error {
 public:
  explicit Unsupported(const llvm::Twine& reason) : std::runtime_error(reason.str()) {}
};

}  // namespace cudamem::pass
