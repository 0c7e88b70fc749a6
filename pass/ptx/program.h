// PTX modules that are linked with each other, and what a name in each of them stands for.
#pragma once

#include "ptx/module.h"

namespace cudamem::ptx {

template <class Symbol>
struct Found {
  const Module* file = nullptr;
  const Symbol* symbol = nullptr;  // Null if there is none. Else a definition, if there is one.

  const Symbol* operator->() const { return symbol; }
  explicit operator bool() const { return symbol != nullptr; }
};

class Program {
 public:
  enum class Extent : uint8_t { Whole, Part };

  // Of equal weak definitions, the first file's counts. There is at least one file.
  Program(std::vector<Module> files, Extent extent);
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;

  // Only what `from` declares is found.
  [[nodiscard]] Found<Variable> variable(const Module& from, llvm::StringRef name) const;
  [[nodiscard]] Found<Function> function(const Module& from, llvm::StringRef name) const;

  [[nodiscard]] const std::vector<Module>& files() const { return files_; }
  [[nodiscard]] bool isWhole() const { return extent_ == Extent::Whole; }
  // Under which the code of every file is valid.
  [[nodiscard]] unsigned version() const;
  [[nodiscard]] const std::string& target() const;

 private:
  template <class Symbol>
  struct Names {
    std::map<const Module*, llvm::StringMap<const Symbol*>> declared;
    llvm::StringMap<Found<Symbol>> linked;

    void add(const Module& file, const std::vector<Symbol>& symbols);
    [[nodiscard]] Found<Symbol> find(const Module& from, llvm::StringRef name) const;
  };

  std::vector<Module> files_;
  Extent extent_;
  Names<Variable> variables_;
  Names<Function> functions_;
};

// Its PTX may be among the files, but works with the driver in ways of its own. So a call to it
// leads to no definition in another file.
bool isOfDeviceRuntime(llvm::StringRef function);

// 90 for sm_90a.
unsigned architectureOf(llvm::StringRef target);

}  // namespace cudamem::ptx
