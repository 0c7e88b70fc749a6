#include "lift/virtual_functions.h"

#include <llvm/ADT/StringExtras.h>

#include "abi/rewriter.h"
#include "lift/unsupported.h"
#include "ptx/operands.h"

using namespace llvm;

namespace cudamem::pass {
namespace {

// Each is a comparison at every such call, and a function to check.
constexpr size_t kMaxTargets = 64;

// Also the tables that serve while an object with virtual bases is being constructed.
bool isVirtualTable(const ptx::Variable& variable) {
  return (variable.name.starts_with("_ZTV") || variable.name.starts_with("_ZTC")) &&
         ptx::bitsOfType(variable.type) == 64;
}

bool haveSizes(ArrayRef<ptx::Variable> params, ArrayRef<uint64_t> sizesBytes) {
  return equal(map_range(params, std::mem_fn(&ptx::Variable::sizeBytes)), sizesBytes);
}

}  // namespace

VirtualFunctions::VirtualFunctions(const ptx::Program& program) : program_(program) {
  if (!program.isWhole()) throw Unsupported(abi::kNeedsWholeProgram);
  for (const ptx::Module& file : program.files()) {
    for (const ptx::Variable& variable : file.variables) {
      if (program.variable(file, variable.name).symbol == &variable)
        addVariable({&file, &variable});
    }
    for (const ptx::Function& function : file.functions) addCode(file, function);
  }
}

VirtualFunction* VirtualFunctions::takeAddress(const ptx::Module& file, StringRef name) {
  const ptx::Found<ptx::Function> function = program_.function(file, name);
  // The slots of pure and deleted functions lead to the C++ runtime's traps.
  if (!function || function->isKernel || name.starts_with("__cxa_")) return nullptr;
  return &targets_.try_emplace(function.symbol, VirtualFunction{function, {}}).first->second;
}

void VirtualFunctions::addVariable(ptx::Found<ptx::Variable> variable) {
  // Outside tables, an address may come as generic(f), or byte by byte as 0xFF00(f).
  const bool isTable = isVirtualTable(*variable.symbol);
  SmallVector<StringRef> words;
  SplitString(variable->initializer, words, isTable ? "{}, \t\r\n" : "{}(),+ \t\r\n");
  for (auto [slot, word] : enumerate(words)) {
    if (word.consume_front("generic(")) word.consume_back(")");
    VirtualFunction* target = takeAddress(*variable.file, word);
    if (target != nullptr && isTable) target->slots.emplace_back(variable, slot);
  }
}

void VirtualFunctions::addCode(const ptx::Module& file, const ptx::Function& function) {
  for (const ptx::Statement& statement : ptx::parseStatements(function.body)) {
    if (statement.kind != ptx::Statement::Kind::Instruction || statement.is("call")) continue;
    for (const std::string& operand : statement.operands) takeAddress(file, operand);
  }
}

SmallVector<const VirtualFunction*> VirtualFunctions::fitting(ArrayRef<uint64_t> resultBytes,
                                                              ArrayRef<uint64_t> paramBytes) const {
  SmallVector<const VirtualFunction*> found;
  for (const auto& [function, target] : targets_) {
    if (haveSizes(function->params, paramBytes) &&
        (resultBytes.empty() || haveSizes(function->results, resultBytes))) {
      found.push_back(&target);
    }
  }
  if (found.empty() ||
      any_of(found, [](const VirtualFunction* each) { return each->slots.empty(); }))
    throw Unsupported("it calls through a pointer, to a function that may not be virtual");
  if (found.size() > kMaxTargets)
    throw Unsupported("it has a virtual call that may reach over " + Twine(kMaxTargets) +
                      " functions");
  return found;
}

}  // namespace cudamem::pass
