// Turns debug locations into the frames that a report shows.
#pragma once

#include <llvm/ADT/SmallVector.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/ADT/StringRef.h>
#include <llvm/IR/DebugInfoMetadata.h>

#include <compare>
#include <string>
#include <vector>

namespace cudamem::pass {

struct SourceFrame {
  std::string file;  // Absolute.
  std::string function;
  unsigned line = 0;
  unsigned column = 0;
  bool isSystem = false;

  auto operator<=>(const SourceFrame&) const = default;
};

// Where the headers of the compiler, the toolkit and -isystem lie. Not thread-safe.
class SystemFolders {
 public:
  SystemFolders() = default;  // Goes by what a path looks like.
  explicit SystemFolders(llvm::ArrayRef<llvm::StringRef> folders);

  // For an absolute path.
  [[nodiscard]] bool hold(llvm::StringRef path) const;

 private:
  std::vector<std::string> folders_;
  mutable llvm::StringMap<bool> known_;
};

// The location's own frame, without those that it was inlined into.
SourceFrame frameOf(const llvm::DILocation& location, const SystemFolders& system);

// Innermost first; empty for a null location.
llvm::SmallVector<SourceFrame, 4> framesOf(const llvm::DILocation* location,
                                           const SystemFolders& system);

}  // namespace cudamem::pass
