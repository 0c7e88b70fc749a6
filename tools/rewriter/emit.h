// Turns a lifted module into PTX that can stand beside the program's own.
//
// The program's variables must stay one object for checked and unchecked code. So emitted code
// reaches each through its row in the module's table of globals, and defines none of them.
#pragma once

#include <llvm/IR/Module.h>

#include <string>
#include <vector>

#include "ptx/program.h"

namespace cudamem::rewriter {

// Returns the variables, in the order of their rows. Each is left as a declaration.
std::vector<llvm::GlobalVariable*> reachVariablesThroughTable(llvm::Module& module);

// Gives each function the target that `source` is for.
void setTarget(llvm::Module& module, const ptx::Program& source);

// The three directives that a module begins with.
std::string headerFor(const ptx::Program& source);

// Without a header, and without declarations of the names that `isDeclared` elsewhere.
std::string emitPtx(llvm::Module& module, const ptx::Program& source,
                    llvm::function_ref<bool(llvm::StringRef)> isDeclared);

}  // namespace cudamem::rewriter
