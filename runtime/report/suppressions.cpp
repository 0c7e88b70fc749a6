#include "report/suppressions.h"

#include <algorithm>
#include <charconv>

#include "report/report_wording.h"
#include "support/text.h"

namespace cudamem::core {
namespace {

// Takes ":17" off the end.
std::optional<uint32_t> takeNumber(std::string_view& pattern) {
  const size_t colon = pattern.rfind(':');
  if (colon == std::string_view::npos) return std::nullopt;
  uint32_t number = 0;
  const auto [stop, error] =
      std::from_chars(&pattern[colon] + 1, std::to_address(pattern.end()), number);
  if (error != std::errc() || stop != std::to_address(pattern.end())) return std::nullopt;
  pattern = pattern.substr(0, colon);
  return number;
}

// Whole names only, the last with or without its extension: "reduce" is not "reduce_app".
bool matchesPath(std::string_view pattern, std::string_view path, bool mustEnd) {
  const bool mustBegin = pattern.starts_with('^');
  if (mustBegin) pattern.remove_prefix(1);
  while (pattern.starts_with("./") || pattern.starts_with("../")) {
    pattern.remove_prefix(pattern.find('/') + 1);
  }
  const std::string whole = "^" + std::string(pattern) + "$";
  std::vector<size_t> cuts{0};
  for (size_t i = 0; i < path.size(); ++i) {
    if (path[i] == '/') cuts.insert(cuts.end(), {i, i + 1});
  }
  const size_t dot = path.rfind('.');
  if (dot != std::string_view::npos && dot > cuts.back()) cuts.push_back(dot);
  cuts.push_back(path.size());
  for (const size_t begin : cuts) {
    if ((mustBegin && begin != 0) || (begin == dot && !pattern.starts_with('.'))) continue;
    for (const size_t end : cuts) {
      if (end > begin && (!mustEnd || end == path.size()) &&
          matchesPattern(whole, path.substr(begin, end - begin))) {
        return true;
      }
    }
  }
  return false;
}

// As file, file:line or file:line:column.
bool matchesPlace(std::string_view pattern, const Frame& frame) {
  bool mustEnd = pattern.ends_with('$');
  if (mustEnd) pattern.remove_suffix(1);
  if (const std::optional<uint32_t> last = takeNumber(pattern)) {
    const std::optional<uint32_t> line = takeNumber(pattern);
    if (line.value_or(*last) != frame.line || (line && *last != frame.column)) return false;
    mustEnd = true;
  }
  return matchesPath(pattern, frame.file, mustEnd);
}

}  // namespace

bool matchesPattern(std::string_view pattern, std::string_view text) {
  bool isAnchored = pattern.starts_with('^');
  if (isAnchored) pattern.remove_prefix(1);
  const bool mustEnd = pattern.ends_with('$');
  if (mustEnd) pattern.remove_suffix(1);
  for (size_t star = pattern.find('*'); star != std::string_view::npos; star = pattern.find('*')) {
    const size_t found = text.find(pattern.substr(0, star));
    if (found == std::string_view::npos || (isAnchored && found != 0)) return false;
    text.remove_prefix(found + star);
    pattern.remove_prefix(star + 1);
    isAnchored = false;
  }
  if (mustEnd) return isAnchored ? text == pattern : text.ends_with(pattern);
  return isAnchored ? text.starts_with(pattern) : text.find(pattern) != std::string_view::npos;
}

Suppressions Suppressions::fromFile(const std::string& path) {
  Suppressions suppressions;
  forEachLineOf(path, [&](std::string_view line) { suppressions.add(line); });
  return suppressions;
}

void Suppressions::add(std::string_view line) {
  // A lambda's demangled name has a # too, but not after a space.
  line = line.substr(0, std::min(line.find(" #"), line.find("\t#")));
  const size_t colon = line.find(':');
  const std::string_view name = trimmed(line.substr(0, colon));
  const std::string_view pattern =
      colon != std::string_view::npos ? trimmed(line.substr(colon + 1)) : "";
  if (pattern.empty()) throw std::runtime_error("expected kind:pattern, as in leak:init_tables");
  const std::optional<Kind> kind = kindNamed(name);
  if (!kind && name != "*") {
    throw std::runtime_error("unknown kind '" + std::string(name) + "'; did you mean '" +
                             std::string(nearest(name, kKindNames)) + "'?");
  }
  rules_.push_back({kind, std::string(pattern)});
}

bool Suppressions::match(const Finding& finding) const {
  return std::ranges::any_of(rules_, [&](const Rule& rule) {
    if (rule.kind && rule.kind != finding.kind) return false;
    const auto matches = [&](std::string_view text) {
      return !text.empty() && matchesPattern(rule.pattern, text);
    };
    return rule.pattern == "*" || matches(finding.kernel) || matches(shortName(finding.kernel)) ||
           std::ranges::any_of(finding.stack, [&](const Frame& frame) {
             return matches(frame.function) || matchesPlace(rule.pattern, frame);
           });
  });
}

}  // namespace cudamem::core
