#include "core/suppressions.h"

#include <algorithm>

#include "core/report_wording.h"
#include "core/text.h"

namespace cudamem::core {
namespace {

// "a.cu:17" names that line, and not line 170 as well.
bool matchesLine(std::string_view pattern, const Frame& frame) {
  if (pattern.ends_with('$')) pattern.remove_suffix(1);
  const std::string line = ":" + std::to_string(frame.line);
  return pattern.ends_with(line) && matchesPattern(std::string(pattern) + "$", frame.file + line);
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
             return matches(frame.function) || matches(frame.file) ||
                    matchesLine(rule.pattern, frame);
           });
  });
}

}  // namespace cudamem::core
