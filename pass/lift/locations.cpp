#include "lift/locations.h"

#include <llvm/Demangle/Demangle.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/Path.h>

#include <cstdlib>

using namespace llvm;

namespace cudamem::pass {
namespace {

std::string baseNameOf(StringRef symbol) {
  std::string text = symbol.str();
  ItaniumPartialDemangler demangler;
  if (demangler.partialDemangle(text.c_str())) return text;
  const std::unique_ptr<char, decltype(&std::free)> name(
      demangler.getFunctionBaseName(nullptr, nullptr), &std::free);
  return name != nullptr ? name.get() : text;
}

}  // namespace

Locations::Locations(Module& module)
    : builder_(module), ptxFile_(builder_.createFile(module.getSourceFileName(), "")) {
  module.addModuleFlag(Module::Warning, "Debug Info Version", DEBUG_METADATA_VERSION);
  builder_.createCompileUnit(dwarf::DW_LANG_C_plus_plus, ptxFile_, "cudamem", true, "", 0, "",
                             DICompileUnit::DebugDirectivesOnly);
}

void Locations::enter(const ptx::Module& file) {
  if (std::exchange(source_, &file) == &file) return;
  ptxFile_ = builder_.createFile(file.path, "");
  inlined_.clear();
}

DIFile* Locations::fileNumbered(unsigned number) {
  const auto found = source_->files.find(number);
  if (found == source_->files.end()) return ptxFile_;
  SmallString<256> path(found->second);
  sys::path::remove_dots(path, /*remove_dot_dot=*/true);
  return builder_.createFile(path, "");
}

DISubprogram* Locations::describe(StringRef symbol, DIFile* file) {
  return builder_.createFunction(file, baseNameOf(symbol), "", file, 0,
                                 builder_.createSubroutineType(builder_.getOrCreateTypeArray({})),
                                 0, DINode::FlagZero, DISubprogram::SPFlagDefinition);
}

void Locations::beginFunction(Function& function, const ptx::Function& source) {
  function.setSubprogram(function_ = describe(source.name, ptxFile_));
  current_ = nullptr;
  latest_.clear();
}

// .loc 2 449 9, function_name $L__info_string1, inlined_at 1 21 5
void Locations::follow(const ptx::Statement& loc) {
  const ArrayRef<std::string> words = loc.operands;
  const auto positionAt = [&](size_t first) {
    Position position{};
    for (auto [number, word] : zip(position, words.drop_front(first)))
      StringRef(word).getAsInteger(10, number);
    return position;
  };
  const Position here = positionAt(0);
  if (here[1] == 0) return;
  DIFile* file = fileNumbered(here[0]);
  DISubprogram* scope = function_;
  DILocation* caller = nullptr;
  constexpr size_t kNameWord = 4;
  if (words.size() > kNameWord + 2) {
    // It is inlined at the place that last had this position.
    const Position call = positionAt(kNameWord + 2);
    caller = latest_[call];
    if (caller == nullptr) {
      caller = DILocation::get(scope->getContext(), call[1], call[2],
                               builder_.createLexicalBlockFile(scope, fileNumbered(call[0])));
    }
    DISubprogram*& known = inlined_[words[kNameWord]];
    if (known == nullptr) known = describe(source_->debugStrings.lookup(words[kNameWord]), file);
    scope = known;
  }
  current_ = latest_[here] = DILocation::get(scope->getContext(), here[1], here[2],
                                             builder_.createLexicalBlockFile(scope, file), caller);
}

DILocation* Locations::of(const ptx::Statement& instruction) const {
  return current_ != nullptr
             ? current_
             : DILocation::get(function_->getContext(), instruction.line, 0, function_);
}

}  // namespace cudamem::pass
