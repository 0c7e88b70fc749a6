#include "support/options.h"

#include <algorithm>
#include <array>
#include <boost/regex.hpp>
#include <charconv>
#include <cmath>
#include <concepts>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <functional>
#include <limits>
#include <utility>

#include "support/diagnostics.h"
#include "support/text.h"
#include "support/text_file.h"

namespace cudamem::core {
namespace {

constexpr unsigned kDeepestInclude = 8;
constexpr std::string_view kSeparators = ":, \t\r\n";

std::string inQuotes(std::string_view text) { return "'" + printable(text) + "'"; }

// Each parse function throws what the option expects.
template <typename Enum>
Enum parseChoice(std::string_view text, const std::array<std::string_view, 3>& names) {
  const auto* found = std::find(names.begin(), names.end(), text);
  if (found != names.end()) return static_cast<Enum>(found - names.begin());
  throw OptionError(inQuotes(names[0]) + ", " + inQuotes(names[1]) + " or " + inQuotes(names[2]) +
                    "; did you mean " + inQuotes(nearest(text, names)) + "?");
}

template <typename Number>
bool parseNumber(std::string_view text, Number& value) {
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value);
  return error == std::errc() && stop == end;
}

void parse(std::string_view text, BackendChoice& value) {
  value = parseChoice<BackendChoice>(text, {"auto", "gpu", "cpu"});
}

void parse(std::string_view text, ApiErrors& value) {
  value = parseChoice<ApiErrors>(text, {"unchecked", "all", "none"});
}

void parse(std::string_view text, std::string& value) { value = text; }

void parse(std::string_view text, bool& value) {
  value = text == "1" || text == "true" || text == "yes";
  if (!value && text != "0" && text != "false" && text != "no") throw OptionError("0 or 1");
}

template <std::unsigned_integral Number>
void parse(std::string_view text, Number& value) {
  if (!parseNumber(text, value)) {
    throw OptionError("a whole number from 0 to " +
                      std::to_string(std::numeric_limits<Number>::max()));
  }
}

void parse(std::string_view text, Seconds& value) {
  constexpr double kMostSeconds = 1e9;  // Still fits a clock that counts nanoseconds.
  double seconds = 0;
  if (!parseNumber(text, seconds) || std::isnan(seconds) || seconds < 0 || seconds > kMostSeconds) {
    throw OptionError("a number of seconds, such as 10 or 0.5");
  }
  value = Seconds(seconds);
}

void parse(std::string_view text, Pattern& value) {
  value.text = text;
  try {
    if (!value.empty()) (void)value.matches("");
  } catch (const boost::regex_error& error) {
    throw OptionError(std::string("a regular expression: ") + error.what());
  }
}

struct Row {
  std::string_view name;
  std::string_view defaultText;
  std::string_view help;
  void (*assign)(Options& options, std::string_view text);
};

constexpr Row kRows[] = {
#define OPTION(type, name, defaultText, help) \
  {#name, defaultText, help,                  \
   [](Options& options, std::string_view text) { parse(text, options.name); }},
#include "support/options.inc"
#undef OPTION
};

constexpr std::string_view kNames[] = {
#define OPTION(type, name, defaultText, help) #name,
#include "support/options.inc"
#undef OPTION
};

std::string_view takeUntil(std::string_view& text, std::string_view stops) {
  const std::string_view taken = text.substr(0, text.find_first_of(stops));
  text.remove_prefix(taken.size());
  return taken;
}

// Quoted pieces in a row are joined, so that a value can hold both kinds of quote.
std::string takeValue(std::string_view& text, std::string_view name) {
  const auto atQuote = [&] { return text.starts_with('"') || text.starts_with('\''); };
  if (!atQuote()) {
    const std::string_view bare = takeUntil(text, kSeparators);
    for (const std::string_view other : kNames) {
      if (bare.find(";" + std::string(other) + "=") == std::string_view::npos) continue;
      throw OptionError("a semicolon does not separate " + inQuotes(other) + " from " +
                        inQuotes(name) + "; use a colon, a comma or a space");
    }
    return std::string(bare);
  }
  std::string value;
  while (atQuote()) {
    const size_t close = text.find(text.front(), 1);
    if (close == std::string_view::npos) {
      throw OptionError("the value of " + inQuotes(name) + " has no closing quote");
    }
    value += text.substr(1, close - 1);
    text.remove_prefix(close + 1);
  }
  if (const std::string_view stray = takeUntil(text, kSeparators); !stray.empty()) {
    throw OptionError(inQuotes(stray) + " follows the quoted value of " + inQuotes(name));
  }
  return value;
}

// Told of each setting but `include`, in order.
using Listener = std::function<void(std::string_view name, const std::string& value)>;

void takeSetting(std::string_view& text, Options& options, const Listener& listener) {
  const std::string_view name = takeUntil(text, std::string(kSeparators) + "=");
  const bool hasValue = text.starts_with('=');
  const auto* known = std::find(std::begin(kNames), std::end(kNames), name);
  if (known == std::end(kNames)) {
    throw OptionError(
        "unknown option " + inQuotes(name) + "; did you mean " + inQuotes(nearest(name, kNames)) +
        "?" + (hasValue ? "" : " A value with a colon, comma or space in it needs quotes."));
  }
  if (!hasValue) {
    throw OptionError(inQuotes(name) + " needs a value: write " + std::string(name) + "=VALUE");
  }
  text.remove_prefix(1);
  const std::string value = takeValue(text, name);
  try {
    kRows[known - kNames].assign(options, value);
  } catch (const OptionError& expected) {
    throw OptionError("bad value " + inQuotes(value) + " for " + inQuotes(name) + ": expected " +
                      expected.what());
  }
  if (listener && name != "include") listener(name, value);
}

void applySettings(std::string_view text, Options& options, const Listener& listener,
                   unsigned depth);

// In a file, spaces may surround the first equals sign of a line.
void applyFile(const std::string& path, Options& options, const Listener& listener,
               unsigned depth) {
  if (depth == kDeepestInclude) throw OptionError("files include each other without end");
  try {
    forEachLineOf(path, [&](std::string_view line) {
      const size_t equals = std::min(line.find('='), line.size());
      std::string tight(trimmed(line.substr(0, equals)));
      if (equals != line.size()) tight.append("=").append(trimmed(line.substr(equals + 1)));
      applySettings(tight, options, listener, depth + 1);
    });
  } catch (const TextFileError& error) {
    throw OptionError(error.what());
  }
}

void applySettings(std::string_view text, Options& options, const Listener& listener,
                   unsigned depth) {
  while (!text.empty() && !(depth != 0 && text.starts_with('#'))) {
    if (kSeparators.find(text.front()) != std::string_view::npos) {
      text.remove_prefix(1);
      continue;
    }
    takeSetting(text, options, listener);
    if (!options.include.empty())
      applyFile(std::exchange(options.include, {}), options, listener, depth);
  }
}

}  // namespace

bool Pattern::matches(std::string_view name) const {
  const boost::regex expression(text, boost::regex::ECMAScript);
  try {
    return boost::regex_search(name.begin(), name.end(), expression);
  } catch (const std::runtime_error&) {
    fatal(kUsageStatus, "the pattern " + inQuotes(text) + " takes too long on a name of " +
                            counted(name.size(), "character") + "; simplify it");
  }
}

Options::Options() {
  for (const Row& row : kRows) row.assign(*this, row.defaultText);
}

Options parseOptions(std::string_view text) {
  Options options;
  applySettings(text, options, {}, 0);
  return options;
}

std::string independentOfFolder(std::string_view text) {
  std::string result;
  const auto spell = [&](std::string_view name, const std::string& value) {
    std::error_code missing;
    const bool isFile = name == "suppressions" && std::filesystem::exists(value, missing);
    result += formatOption(name, isFile ? std::filesystem::absolute(value).string() : value) + " ";
  };
  Options options;
  applySettings(text, options, spell, 0);
  return result;
}

std::string formatOption(std::string_view name, std::string_view value) {
  std::string result = std::string(name) + "='";
  for (const char letter : value) {
    result += letter == '\'' ? std::string_view(R"('"'"')") : std::string_view(&letter, 1);
  }
  return result + "'";
}

std::string optionsHelp() {
  const auto padded = [](std::string_view text, size_t width) {
    return std::string(text).append(width - std::min(text.size(), width - 1), ' ');
  };
  std::string help = "CUDAMEM_OPTIONS takes name=value, separated by colons, commas or spaces.\n";
  for (const Row& row : kRows) {
    help.append("  ").append(padded(row.name, 15));
    help.append(padded(row.defaultText.empty() ? "-" : row.defaultText, 11));
    help.append(row.help).append("\n");
  }
  return help;
}

Options optionsFromEnvironment() {
  const char* text = std::getenv("CUDAMEM_OPTIONS");
  try {
    Options options = parseOptions(text != nullptr ? text : "");
    setVerbosity(options.verbosity);
    if (options.help) std::fputs(optionsHelp().c_str(), stderr);
    return options;
  } catch (const OptionError& error) {
    fatal(kUsageStatus,
          std::string("CUDAMEM_OPTIONS: ") + error.what() + "\nhelp=1 lists the options.");
  }
}

}  // namespace cudamem::core
