// Reads a whole PTX module, but for its functions' bodies: those are parsed when they are wanted.
#pragma once

#include <llvm/ADT/StringMap.h>
#include <llvm/ADT/Twine.h>

#include <map>
#include <stdexcept>

#include "ptx/syntax.h"

namespace cudamem::ptx {

inline constexpr unsigned kNewestVersion = 91;  // 9.1
inline constexpr uint64_t kMaxModuleBytes = uint64_t{1} << 30;

// Says what is wrong with the text, and on which line.
class Error : public std::runtime_error {
 public:
  Error(uint32_t line, const llvm::Twine& what)
      : std::runtime_error(("line " + llvm::Twine(line) + ": " + what).str()) {}
};

enum class Linkage : uint8_t { Private, Weak, Strong };

struct Variable {
  std::string name;
  std::string space;  // "global", "reg".
  std::string type;   // "b8", "pred", "texref".
  uint32_t lanes = 1;
  uint64_t alignment = 1;
  uint64_t sizeBytes = 0;  // Zero for name[].
  uint64_t registers = 0;  // The N of name<N>.
  bool isArray = false;
  bool isExtern = false;
  Linkage linkage = Linkage::Private;
  bool isPointer = false;       // A kernel's parameter that says so.
  bool isTypedPointer = false;  // And names its space, as Triton does and nvcc does not.
  llvm::StringRef initializer;
  llvm::StringRef text;  // The whole declaration, at the module's level.
};

// For a directive that declares some. Throws Error.
llvm::SmallVector<Variable, 1> variablesOf(const Statement& declaration);

struct Function {
  llvm::StringRef name;
  bool isKernel = false;
  Linkage linkage = Linkage::Private;
  std::vector<Variable> results;
  std::vector<Variable> params;
  std::vector<Statement> directives;  // .maxntid and the like.
  llvm::StringRef body;               // With its braces. Empty for a declaration.
  uint32_t bodyLine = 0;
  llvm::StringRef text;  // All of it.
};

// It points into the text.
struct Module {
  std::string path;      // Stands for it in the places of code that has no lines.
  unsigned version = 0;  // 87 for 8.7.
  std::string target;    // "sm_90a"
  bool isDebug = false;  // Built with -G, so that ptxas optimises nothing.
  llvm::StringRef text;  // What follows those and the size of addresses.
  std::vector<Variable> variables;
  std::vector<Function> functions;  // A declaration comes before its definition.
  std::map<unsigned, std::string> files;
  llvm::StringMap<std::string> debugStrings;  // By their labels.
};

// Throws Error.
Module readModule(llvm::StringRef text, llvm::StringRef path = "");

}  // namespace cudamem::ptx
