// The IR's variables and functions for those that a PTX program declares, made when first used.
#pragma once

#include <llvm/ADT/DenseMap.h>
#include <llvm/IR/Module.h>

#include <optional>

#include "lift/virtual_functions.h"
#include "ptx/program.h"

namespace cudamem::pass {

// Integers stand for every type. An array is one of its widest aligned words.
llvm::Type* typeOfParam(llvm::LLVMContext& context, const ptx::Variable& param);

class Symbols {
 public:
  Symbols(const ptx::Program& program, llvm::Module& module)
      : program_(program), module_(module), file_(&program.files().front()) {}

  // Names are this file's from here on.
  void enter(const ptx::Module& file) { file_ = &file; }

  // Null if there is none of that name. All throw Unsupported.
  llvm::GlobalVariable* variable(llvm::StringRef name);
  llvm::Function* function(llvm::StringRef name);
  llvm::GlobalVariable* variable(ptx::Found<ptx::Variable> source);
  llvm::Function* function(ptx::Found<ptx::Function> source);
  const VirtualFunctions& virtualFunctions();
  [[nodiscard]] bool isFunction(llvm::StringRef name) const {
    return static_cast<bool>(program_.function(*file_, name));
  }

  // For a variable that a function declares.
  llvm::GlobalVariable* define(const ptx::Variable& variable);

  // The definitions that `function` has been asked for, in that order. It grows as they are lifted.
  using Wanted = std::vector<std::pair<llvm::Function*, ptx::Found<ptx::Function>>>;
  [[nodiscard]] const Wanted& wanted() const { return wanted_; }
  // Those that `variable` has made.
  [[nodiscard]] const auto& variables() const { return variables_; }

 private:
  llvm::Constant* initialValueOf(ptx::Found<ptx::Variable> source, llvm::ArrayType* type);
  llvm::Constant* elementOf(const ptx::Module& file, llvm::StringRef text, llvm::IntegerType* type);

  const ptx::Program& program_;
  llvm::Module& module_;
  const ptx::Module* file_;
  llvm::DenseMap<const ptx::Variable*, llvm::GlobalVariable*> variables_;
  llvm::DenseMap<const ptx::Function*, llvm::Function*> functions_;
  Wanted wanted_;
  std::optional<VirtualFunctions> virtualFunctions_;
};

}  // namespace cudamem::pass
