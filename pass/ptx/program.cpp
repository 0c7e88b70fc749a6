#include "ptx/program.h"

#include <algorithm>

using namespace llvm;

namespace cudamem::ptx {
namespace {

// Of two symbols with one name, the linker takes that of the higher rank.
auto rankOf(const Variable& variable) {
  return std::tuple(!variable.isExtern, variable.linkage == Linkage::Strong, variable.sizeBytes,
                    variable.alignment);
}

auto rankOf(const Function& function) {
  return std::tuple(!function.body.empty(), function.linkage == Linkage::Strong);
}

}  // namespace

template <class Symbol>
void Program::Names<Symbol>::add(const Module& file, const std::vector<Symbol>& symbols) {
  StringMap<const Symbol*>& own = declared[&file];
  for (const Symbol& symbol : symbols) {
    const Symbol*& known = own[symbol.name];
    if (known == nullptr || rankOf(symbol) > rankOf(*known)) known = &symbol;
  }
  for (const auto& [name, symbol] : own) {
    if (symbol->linkage == Linkage::Private) continue;
    Found<Symbol>& known = linked[name];
    if (!known || rankOf(*symbol) > rankOf(*known.symbol)) known = {&file, symbol};
  }
}

template <class Symbol>
Found<Symbol> Program::Names<Symbol>::find(const Module& from, StringRef name) const {
  const Symbol* symbol = declared.at(&from).lookup(name);
  if (symbol == nullptr || symbol->linkage == Linkage::Private) return {&from, symbol};
  return linked.lookup(name);
}

Program::Program(std::vector<Module> files, Extent extent)
    : files_(std::move(files)), extent_(extent) {
  for (const Module& file : files_) {
    variables_.add(file, file.variables);
    functions_.add(file, file.functions);
  }
}

Found<Variable> Program::variable(const Module& from, StringRef name) const {
  return variables_.find(from, name);
}

Found<Function> Program::function(const Module& from, StringRef name) const {
  if (isOfDeviceRuntime(name)) return {&from, functions_.declared.at(&from).lookup(name)};
  return functions_.find(from, name);
}

unsigned Program::version() const {
  return std::ranges::max_element(files_, {}, &Module::version)->version;
}

const std::string& Program::target() const {
  return std::ranges::max_element(files_, {},
                                  [](const Module& file) {
                                    return std::tuple(architectureOf(file.target),
                                                      file.target.ends_with('a'),
                                                      file.target.ends_with('f'));
                                  })
      ->target;
}

bool isOfDeviceRuntime(StringRef function) {
  return function.starts_with("cuda") || function.starts_with("__cuda");
}

unsigned architectureOf(StringRef target) {
  unsigned number = 0;
  target.drop_front(strlen("sm_")).consumeInteger(10, number);
  return number;
}

}  // namespace cudamem::ptx
