#include "cudamem/formats.h"

#include <cerrno>
#include <fstream>

#include "common/tool.h"
#include "report/finding_json.h"
#include "report/report_wording.h"
#include "support/text.h"

namespace cudamem::tools {
namespace {

constexpr Format kFormats[] = {
    {"text", [](const Results& results,
                std::ostream& out) { writeReports(results, out, core::Colour::Off); }},
    {"json", writeJsonLines},
    {"junit", writeJunit},
    {"sarif", writeSarif},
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
                  "<failure" + attribute("type", kind) +
                      attribute("message", core::messageOf(finding)) + ">" +
                      escapeXml(core::renderFinding(finding, core::Colour::Off)) + "</failure>");
}

}  // namespace

void writeReports(const Results& results, std::ostream& out, core::Colour colour) {
  for (const core::Finding& finding : results.findings) out << renderFinding(finding, colour);
}

void writeJsonLines(const Results& results, std::ostream& out) {
  for (const core::Finding& finding : results.findings) out << core::toJsonLine(finding);
}

void writeJunit(const Results& results, std::ostream& out) {
  const size_t cases = results.findings.size() + results.problems.size();
  const std::string totals = attribute("name", "cudamem") +
                             attribute("tests", std::to_string(std::max<size_t>(cases, 1))) +
                             attribute("failures", std::to_string(results.findings.size())) +
                             attribute("errors", std::to_string(results.problems.size()));
  out << "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites" << totals << ">\n  <testsuite"
      << totals << ">\n";
  for (const core::Finding& finding : results.findings) out << failedCase(finding);
  for (const std::string& problem : results.problems) {
    out << testCase(attribute("name", problem), "<error" + attribute("message", problem) + "/>");
  }
  // CI systems take a file without tests for a mistake.
  if (cases == 0) out << testCase(attribute("name", "no findings"), "");
  out << "  </testsuite>\n</testsuites>\n";
}

void Format::writeFile(const Results& results, const Path& file) const {
  std::ofstream out(file, std::ios::binary);
  write(results, out);
  if (!out.flush()) {
    throw Error("cannot write '" + file.string() + "': " + std::generic_category().message(errno));
  }
}

const Format& formatNamed(std::string_view name) {
  for (const Format& format : kFormats) {
    if (format.name == name) return format;
  }
  throw Error("unknown format '" + std::string(name) + "'; use text, json, junit or sarif");
}

}  // namespace cudamem::tools
