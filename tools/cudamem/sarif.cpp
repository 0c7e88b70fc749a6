#include <algorithm>
#include <cctype>
#include <nlohmann/json.hpp>
#include <utility>

#include "common/files.h"
#include "common/tool.h"
#include "cudamem/formats.h"
#include "report/report_wording.h"

namespace cudamem::tools {
namespace {

using Json = nlohmann::ordered_json;

std::string percentEncoded(const std::string& path) {
  constexpr char kDigits[] = "0123456789ABCDEF";
  std::string encoded;
  for (const char c : path) {
    const auto byte = static_cast<unsigned char>(c);
    if (std::isalnum(byte) != 0 || std::string_view("/-._~").find(c) != std::string_view::npos) {
      encoded += c;
    } else {
      encoded += {'%', kDigits[byte / 16], kDigits[byte % 16]};
    }
  }
  return encoded;
}

// SARIF reads brackets as links and braces as placeholders.
Json messageOf(std::string_view raw) {
  std::string text;
  for (const char c : raw) {
    if (c == '[' || c == ']') text += '\\';
    if (c == '{' || c == '}') text += c;
    text += c;
  }
  return {{"text", text}};
}

Json artifactOf(const Path& file) {
  const Path relative =
      file.is_absolute() ? file.lexically_relative(std::filesystem::current_path()) : file;
  if (relative.empty() || *relative.begin() == "..") {
    return {{"uri", "file://" + percentEncoded(absolute(file).lexically_normal())}};
  }
  return {{"uri", percentEncoded(relative)}, {"uriBaseId", "SRCROOT"}};
}

Json locationOf(const core::Frame& frame) {
  Json location = Json::object();
  if (!frame.file.empty()) {
    Json& physical = location["physicalLocation"];
    physical["artifactLocation"] = artifactOf(frame.file);
    if (frame.line != 0) physical["region"]["startLine"] = frame.line;
    if (frame.line != 0 && frame.column != 0)
      physical["region"]["startColumn"] = core::columnInCharacters(frame);
  }
  if (!frame.function.empty()) {
    location["logicalLocations"].push_back({{"name", frame.function}, {"kind", "function"}});
  }
  return location;
}

void addRelated(Json& result, const core::Stack& stack, std::string_view text) {
  const core::Frame* frame = core::userFrame(stack);
  if (frame == nullptr) return;
  Json location = locationOf(*frame);
  location["message"] = messageOf(text);
  Json& related = result["relatedLocations"];
  if (std::ranges::find(related, location) == related.end()) related.push_back(location);
}

void addRelated(Json& result, const core::Sighting& sighting) {
  if (sighting.allocation) {
    addRelated(result, sighting.allocation->allocated, "allocated here");
    addRelated(result, sighting.allocation->freed, "freed here");
  }
  if (sighting.launch) addRelated(result, sighting.launch->stack, "launched here");
}

// GitHub refuses a whole log if one result has no file.
core::Frame placeOf(const core::Finding& finding) {
  const core::Stack none;
  for (const core::Stack* stack : {&finding.stack, finding.launch ? &finding.launch->stack : &none,
                                   finding.allocation ? &finding.allocation->allocated : &none}) {
    const core::Frame* frame = core::userFrame(*stack);
    if (frame != nullptr && !frame->file.empty()) return *frame;
  }
  return {.file = "unknown", .line = 1};
}

std::string dumped(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

Json resultOf(const core::Finding& finding, size_t ruleIndex) {
  const std::string kind(core::nameOf(finding.kind));
  Json result = {{"ruleId", kind},
                 {"ruleIndex", ruleIndex},
                 {"level", "error"},
                 {"message", messageOf(core::messageOf(finding))},
                 {"occurrenceCount", std::max<uint64_t>(finding.count, 1)}};
  result["locations"].push_back(locationOf(placeOf(finding)));
  if (!finding.stack.empty()) {
    Json frames;
    for (const core::Frame& each : finding.stack)
      frames.push_back({{"location", locationOf(each)}});
    result["stacks"].push_back({{"frames", frames}});
  }
  addRelated(result, {finding.allocation, finding.launch});
  for (const core::Sighting& other : finding.others) addRelated(result, other);
  if (!finding.kernel.empty()) result["properties"]["kernel"] = finding.kernel;
  return result;
}

}  // namespace

void writeSarif(const Results& results, std::ostream& out) {
  Json run;
  Json& driver = run["tool"]["driver"];
  driver = {{"name", "cudamem"}, {"version", std::string(version())}};
  for (const std::string_view kind : core::kKindNames) {
    driver["rules"].push_back({{"id", std::string(kind)}, {"shortDescription", messageOf(kind)}});
  }
  run["originalUriBaseIds"]["SRCROOT"]["uri"] =
      "file://" + percentEncoded(std::filesystem::current_path() / "");

  Json invocation = {{"executionSuccessful", results.problems.empty()}};
  for (const std::string& problem : results.problems) {
    invocation["toolExecutionNotifications"].push_back(
        {{"level", "error"}, {"message", messageOf(problem)}});
  }
  run["invocations"].push_back(invocation);

  run["columnKind"] = "unicodeCodePoints";

  // The results are many, so they are written one by one into the run's object.
  std::string head = dumped(run);
  head.pop_back();
  out << R"({"$schema":"https://json.schemastore.org/sarif-2.1.0.json","version":"2.1.0","runs":[)"
      << head << R"(,"results":[)";
  const char* separator = "\n";
  for (const core::Finding& finding : results.findings) {
    out << std::exchange(separator, ",\n")
        << dumped(resultOf(finding, static_cast<size_t>(finding.kind)));
  }
  out << "\n]}]}\n";
}

}  // namespace cudamem::tools
