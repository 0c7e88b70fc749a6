// The IR's variables and functions for those that a PTX module declares, made when first used.
#pragma once

#include <llvm/ADT/MapVector.h>
#include <llvm/IR/Module.h>

#include "ptx/module.h"

namespace cudamem::pass {

// Integers stand for every type. An array is one of its widest aligned words.
llvm::Type* typeOfParam(llvm::LLVMContext& context, const ptx::Variable& param);

class Symbols {
 public:
  Symbols(const ptx::Module& source, llvm::Module& module);

  // Null if there is none of that name. Both throw Unsupported.
  llvm::GlobalVariable* variable(llvm::StringRef name);
  llvm::Function* function(llvm::StringRef name);
  [[nodiscard]] bool isFunction(llvm::StringRef name) const { return functions_.contains(name); }

  // For a variable that a function declares.
  llvm::GlobalVariable* define(const ptx::Variable& variable);

  // The definitions that `function` has been asked for, in that order. It grows as they are lifted.
  using Wanted = std::vector<std::pair<llvm::Function*, const ptx::Function*>>;
  [[nodiscard]] const Wanted& wanted() const { return wanted_; }

 private:
  llvm::Constant* initialValueOf(const ptx::Variable& variable);
  llvm::Constant* elementOf(llvm::StringRef text, llvm::IntegerType* type);

  llvm::Module& module_;
  llvm::StringMap<const ptx::Variable*> variables_;
  llvm::StringMap<const ptx::Function*> functions_;
  llvm::StringMap<llvm::GlobalValue*> made_;
  Wanted wanted_;
};

}  // namespace cudamem::pass
