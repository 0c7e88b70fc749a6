// Turns debug locations into the frames that a report shows.
#pragma once

#include <llvm/ADT/SmallVector.h>
#include <llvm/ADT/StringRef.h>
#include <llvm/IR/DebugInfoMetadata.h>

#include <compare>
#include <string>

namespace cudamem::pass {

struct SourceFrame {
  std::string file;  // Absolute.
  std::string function;
  unsigned line = 0;
  unsigned column = 0;
  bool isSystem = false;

  auto operator<=>(const SourceFrame&) const = default;
};

// Whether an absolute path lies in one of the folders that the driver names as the system's.
bool isSystemFile(llvm::StringRef path);

// The location's own frame, without those that it was inlined into.
SourceFrame frameOf(const llvm::DILocation& location);

// Innermost first; empty for a null location.
llvm::SmallVector<SourceFrame, 4> framesOf(const llvm::DILocation* location);

}  // namespace cudamem::pass
