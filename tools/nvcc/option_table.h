// Every option of nvcc 13, and what becomes of it.
#pragma once

#include <string_view>

namespace cudamem::tools {

enum class OptionForm {
  Bare,   // -c
  Value,  // -std c++17, -std=c++17
  List,   // -I a,b
};

enum class OptionRole {
  Mode,         // Compiles and stops.
  LinkMode,     // Compiles, and then the real nvcc links or archives.
  MakesNoCode,  // The whole command goes to the real nvcc.
  Output,
  OutputFolder,
  SourceLanguage,
  OptionsFile,
  Dependencies,
  Architecture,
  SameInClang,
  Translated,
  // For the link step, or about nvcc's own diagnostics, files and tuning. Clang does not see it.
  ForNvccAlone,
  LinkTimeOptimisation,  // Dropped: nvlink cannot read clang's IR.
  Unsupported,
  Own,
};

struct NvccOption {
  std::string_view longName;  // After two dashes.
  std::string_view name;      // After one.
  OptionForm form;
  OptionRole role;
};

// `spelling` has its dashes and no value. Null if nvcc has no such option.
const NvccOption* findNvccOption(std::string_view spelling);

}  // namespace cudamem::tools
