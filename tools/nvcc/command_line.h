// Reads a command line as nvcc does.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/words.h"
#include "nvcc/option_table.h"

namespace cudamem::tools {

// An option with its value, an option that is not nvcc's, or an input file.
struct NvccArgument {
  const NvccOption* option = nullptr;
  Words spelling;  // As the user wrote it.
  Words values;    // One for each item of a list, or each word that it gives another tool.

  bool isInput() const { return option == nullptr && !spelling.front().starts_with('-'); }
  bool isUnknown() const { return option == nullptr && !isInput(); }
  bool is(std::string_view name) const { return option != nullptr && option->name == name; }
  bool has(OptionRole role) const { return option != nullptr && option->role == role; }
};

class NvccCommandLine {
 public:
  // Expands options files. Throws Error for a missing value or an unreadable file.
  explicit NvccCommandLine(const Words& words);

  const std::vector<NvccArgument>& arguments() const { return arguments_; }

  // These take an option's short name, without the dash.
  bool has(std::string_view name) const;
  Words values(std::string_view name) const;
  std::string last(std::string_view name, std::string_view otherwise = "") const;
  // Throws Error for a value other than true and false.
  bool isTrue(std::string_view name, bool otherwise) const;

  // The last option with this role, or null.
  const NvccArgument* find(OptionRole role) const;

 private:
  void read(const Words& words, int depth);

  std::vector<NvccArgument> arguments_;
};

}  // namespace cudamem::tools
