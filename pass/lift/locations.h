// Makes debug locations of `.loc` directives. Without any, a place is a line of the PTX itself.
#pragma once

#include <llvm/IR/DIBuilder.h>

#include <array>
#include <map>

#include "ptx/module.h"

namespace cudamem::pass {

class Locations {
 public:
  explicit Locations(llvm::Module& module);
  ~Locations() { builder_.finalize(); }
  Locations(const Locations&) = delete;
  Locations& operator=(const Locations&) = delete;

  // The functions that follow are this file's.
  void enter(const ptx::Module& file);
  void beginFunction(llvm::Function& function, const ptx::Function& source);
  void follow(const ptx::Statement& loc);
  [[nodiscard]] llvm::DILocation* of(const ptx::Statement& instruction) const;

 private:
  using Position = std::array<unsigned, 3>;  // File, line and column.

  llvm::DIFile* fileNumbered(unsigned number);
  llvm::DISubprogram* describe(llvm::StringRef symbol, llvm::DIFile* file);

  const ptx::Module* source_ = nullptr;
  llvm::DIBuilder builder_;
  llvm::DIFile* ptxFile_;
  llvm::StringMap<llvm::DISubprogram*> inlined_;  // By the labels of their names.
  llvm::DISubprogram* function_ = nullptr;
  llvm::DILocation* current_ = nullptr;
  std::map<Position, llvm::DILocation*> latest_;
};

}  // namespace cudamem::pass
