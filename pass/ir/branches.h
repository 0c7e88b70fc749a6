// Makes the branches of checks, with weights that say which side is slow.
#pragma once

#include "ir/builder.h"

namespace cudamem::pass {

// Replaces the block's unconditional branch.
void branchLikely(llvm::BasicBlock& from, llvm::Value* condition, llvm::BasicBlock* likely,
                  llvm::BasicBlock* unlikely);

// Makes a block before `point` that runs if the condition holds, and returns its end.
llvm::Instruction* unlikelyIf(llvm::Value* condition, llvm::Instruction* point);

enum class Chance : uint8_t { Unknown, Slight };

// Before `point`: what `make` gives if the condition holds, which is the only time that it runs.
llvm::Value* valueIf(llvm::Value* condition, llvm::Instruction& point, llvm::Value* otherwise,
                     llvm::function_ref<llvm::Value*(Builder&)> make,
                     Chance chance = Chance::Unknown);

}  // namespace cudamem::pass
