#include "clang/ptx_file_names.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/IR/DebugInfo.h>

#include <string>

using namespace llvm;

namespace cudamem::pass {
namespace {

enum FileOperand : unsigned { kName, kFolder };

// ptxas reads every escape in a string but \". The name also appears bare, in comments.
bool needsEscape(char c, FileOperand part) { return c == '"' || (part == kName && !isPrint(c)); }

void escape(DIFile& file, FileOperand part) {
  const StringRef text = part == kName ? file.getFilename() : file.getDirectory();
  std::string escaped;
  for (const char c : text) {
    escaped += needsEscape(c, part) ? "%" + toHex(StringRef(&c, 1)) : std::string(1, c);
  }
  if (escaped != text) file.replaceOperandWith(part, MDString::get(file.getContext(), escaped));
}

}  // namespace

void escapeFileNamesForPtx(Module& module) {
  DebugInfoFinder finder;
  finder.processModule(module);
  SetVector<DIFile*> files;
  const auto addFilesOf = [&](const auto& nodes) {
    for (const auto* node : nodes) files.insert(node->getFile());
  };
  addFilesOf(finder.compile_units());
  addFilesOf(finder.subprograms());
  addFilesOf(finder.scopes());
  addFilesOf(finder.types());
  for (const DIGlobalVariableExpression* global : finder.global_variables()) {
    files.insert(global->getVariable()->getFile());
  }
  for (const DICompileUnit* unit : finder.compile_units()) addFilesOf(unit->getImportedEntities());
  files.remove(nullptr);
  for (DIFile* file : files) {
    escape(*file, kName);
    escape(*file, kFolder);
  }
}

}  // namespace cudamem::pass
