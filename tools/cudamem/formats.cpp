#include "cudamem/formats.h"

#include "core/finding_json.h"
#include "core/text.h"
#include "support/tool.h"

namespace cudamem::tools {
namespace {

constexpr Format kFormats[] = {
    {"text", [](const Results& results) { return toText(results, core::Colour::Off); }},
    {"json", toJsonLines},
    {"junit", toJunit},
    {"sarif", toSarif},
};

std::string escapeXml(std::string_view raw) {
  const std::string text = core::printableLines(raw, "");
  std::string escaped;
  for (size_t i = 0; i < text.size(); ++i) {
    const std::string_view rest = std::string_view(text).substr(i);
    if (rest.starts_with("\uFFFE") || rest.starts_with("\uFFFF")) {  // XML has no such characters.
      escaped += "\uFFFD";
      i += 2;
    } else if (std::string_view("&<>\"").find(text[i]) != std::string_view::npos) {
      escaped += "&#" + std::to_string(text[i]) + ";";
    } else {
      escaped += text[i];
    }
  }
  return escaped;
}

std::string attribute(const std::string& name, std::string_view value) {
  return " " + name + "=\"" + escapeXml(value) + "\"";
}

std::string testCase(const std::string& attributes, const std::string& body) {
  return "    <testcase classname=\"cudamem\"" + attributes + ">" + body + "</testcase>\n";
}

std::string failedCase(const core::Finding& finding) {
  const std::string kind(core::nameOf(finding.kind));
  std::string name = kind;
  std::string place;
  if (finding.access) name += " " + std::string(core::nameOf(*finding.access));
  if (const core::Frame* frame = core::userFrame(finding.stack)) {
    name += " at " + core::fileAndLine(*frame);
    place = attribute("file", frame->file) + attribute("line", std::to_string(frame->line));
  }
  if (!finding.kernel.empty()) name += " in " + finding.kernel;
  return testCase(attribute("name", name) + place,
                  "<failure" + attribute("type", kind) + attribute("message", finding.message) +
                      ">" + escapeXml(core::renderFinding(finding, core::Colour::Off)) +
                      "</failure>");
}

}  // namespace

std::string toText(const Results& results, core::Colour colour) {
  std::string text;
  for (const core::Finding& finding : results.findings) text += renderFinding(finding, colour);
  return text;
}

std::string toJsonLines(const Results& results) {
  std::string text;
  for (const core::Finding& finding : results.findings) text += core::toJsonLine(finding);
  return text;
}

std::string toJunit(const Results& results) {
  Words cases;
  cases.reserve(results.findings.size() + results.problems.size());
  for (const core::Finding& finding : results.findings) cases.push_back(failedCase(finding));
  for (const std::string& problem : results.problems) {
    cases.push_back(
        testCase(attribute("name", problem), "<error" + attribute("message", problem) + "/>"));
  }
  // CI systems take a file without tests for a mistake.
  if (cases.empty()) cases.push_back(testCase(attribute("name", "no findings"), ""));

  const std::string totals = attribute("name", "cudamem") +
                             attribute("tests", std::to_string(cases.size())) +
                             attribute("failures", std::to_string(results.findings.size())) +
                             attribute("errors", std::to_string(results.problems.size()));
  return "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites" + totals + ">\n  <testsuite" +
         totals + ">\n" + join(cases, "") + "  </testsuite>\n</testsuites>\n";
}

const Format& formatNamed(std::string_view name) {
  for (const Format& format : kFormats) {
    if (format.name == name) return format;
  }
  throw Error("unknown format '" + std::string(name) + "'; use text, json, junit or sarif");
}

}  // namespace cudamem::tools
