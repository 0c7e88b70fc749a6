// The settings in CUDAMEM_OPTIONS.
#pragma once

#include <chrono>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

namespace cudamem::core {

enum class BackendChoice : uint8_t { Auto, Gpu, Cpu };
enum class ApiErrors : uint8_t { Unchecked, All, None };
using Seconds = std::chrono::duration<double>;

// A regular expression (ECMAScript) that is known to compile. Empty if the user gave none.
struct Pattern {
  std::string text;

  [[nodiscard]] bool empty() const { return text.empty(); }
  // Whether it matches anywhere in `name`. Compiles it each time, so keep the answer.
  [[nodiscard]] bool matches(std::string_view name) const;
};

struct Options {
  Options();  // The defaults.

  // NOLINTBEGIN(readability-identifier-naming): the fields are spelt as users spell the options.
#define OPTION(type, name, defaultText, help) type name{};
#include "support/options.inc"
#undef OPTION
  // NOLINTEND(readability-identifier-naming)
};

// Its text names the mistake and the nearest valid name or value.
class OptionError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A later setting overrides an earlier one. Throws OptionError.
Options parseOptions(std::string_view text);

// The same settings for a process that may start in another folder: included files are spelt out,
// and a suppression file that is there has its absolute path.
std::string independentOfFolder(std::string_view text);

// `name=value`, quoted so that parseOptions reads the value back unchanged.
std::string formatOption(std::string_view name, std::string_view value);

// A line for each option: name, default and meaning.
std::string optionsHelp();

// Reads CUDAMEM_OPTIONS, applies `verbosity`, and prints the table if `help` is set. A mistake
// ends the process with a message and kUsageStatus.
Options optionsFromEnvironment();

}  // namespace cudamem::core
