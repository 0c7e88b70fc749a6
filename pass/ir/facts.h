// What is known of an access, in the form that goes with it when it is copied.
#pragma once

#include <llvm/IR/Instruction.h>

#include <cstdint>

namespace cudamem::pass {

enum class Proved : uint8_t { Never, AtLaunch, Always };

// Its operand is an index that only SourceMarks can read.
inline constexpr char kFactsMetadata[] = "cudamem.facts";

inline void copyFacts(const llvm::Instruction& from, llvm::Instruction& to) {
  to.setMetadata(kFactsMetadata, from.getMetadata(kFactsMetadata));
}

}  // namespace cudamem::pass
