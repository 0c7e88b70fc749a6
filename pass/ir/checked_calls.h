// The convention by which checked functions hand each other bounds.
//
// The checked version of `R f(A...)` takes A..., the launch tag, the innermost call in user code,
// the innermost scope, the depth of recursion, and a base, a size and a variable for each pointer
// among A. If R is a pointer, the same three follow it in the result.
#pragma once

#include <llvm/IR/Function.h>
#include <llvm/IR/IRBuilder.h>

#include <optional>

namespace cudamem::pass {

struct BoundsValues {
  llvm::Value* base = nullptr;
  llvm::Value* size = nullptr;
  llvm::Value* variable = nullptr;  // An abi::Handle.
};

// Copies the body into a function that has the same parameters, and perhaps more.
void copyBody(llvm::Function& from, llvm::Function& to);

// Removes the attributes that checks, or the faults that they look for, would make untrue.
void dropPromises(llvm::Function& function);

// For a function that was made of a kernel's code: removes launch bounds and the like.
void dropKernelAttributes(llvm::Function& function);

// Declares the checked version of `original`.
llvm::Function* declareChecked(llvm::Function& original);
std::string checkedNameOf(llvm::StringRef original);
bool isCheckedVersion(const llvm::Function& function);
bool callsCheckedVersion(const llvm::Instruction& instruction);

// Defined in another file of the program, and not by CUDA.
bool isInOtherModule(const llvm::Function& function);

// Gives `checked` a copy of the body of `original`. The bounds that it returns are poison so far.
void copyBodyToChecked(llvm::Function& original, llvm::Function& checked);

// Gives `checked` a body that calls `original`: for a function of a file that we did not compile.
void defineCheckedAsCall(llvm::Function& original, llvm::Function& checked);

// Gives `original`, which has no body, one that calls its checked version.
void defineAsCallOfChecked(llvm::Function& original, llvm::Function& checked);

// Gives the name of a checked version to an external function that calls it. The linker would take
// the original, the checked version and another file's stand-in for it to be a recursion.
void exportChecked(llvm::Function& checked);
inline constexpr char kExportedBodySuffix[] = "_body";

// Makes `call` call `checked` instead. The added arguments are poison so far.
void redirectToChecked(llvm::CallInst& call, llvm::Function& checked);

// The first added parameters, counted from firstAddedParameter.
enum AddedPart : uint8_t { kTagPart, kCallerPart, kScopePart, kDepthPart, kAddedParts };
unsigned firstAddedParameter(const llvm::Function& checked);
// The number of the first of the three parameters that go with parameter `pointer`, if it has any.
std::optional<unsigned> boundsParameter(const llvm::Function& checked, unsigned pointer);

// Whether this parameter of a checked version, or this result of one, comes with bounds.
bool hasPassedBounds(const llvm::Value& pointer);
BoundsValues passedBounds(llvm::Value& pointer);

// The pointer that a checked version returns here, or null if it returns something else.
llvm::Value* returnedPointer(llvm::ReturnInst& exit);
void setReturnedBounds(llvm::ReturnInst& exit, const BoundsValues& bounds);

}  // namespace cudamem::pass
