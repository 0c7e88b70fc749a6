#include <algorithm>
#include <cctype>
#include <nlohmann/json.hpp>

#include "cudamem/formats.h"
#include "support/files.h"
#include "support/tool.h"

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
    if (frame.line != 0 && frame.column != 0) physical["region"]["startColumn"] = frame.column;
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
  result["relatedLocations"].push_back(location);
}

Json resultOf(const core::Finding& finding, size_t ruleIndex) {
  const std::string kind(core::nameOf(finding.kind));
  Json result = {{"ruleId", kind},
                 {"ruleIndex", ruleIndex},
                 {"level", "error"},
                 {"message", messageOf(finding.message.empty() ? kind : finding.message)},
                 {"occurrenceCount", std::max<uint64_t>(finding.count, 1)}};
  if (const core::Frame* frame = core::userFrame(finding.stack)) {
    result["locations"].push_back(locationOf(*frame));
    Json frames;
    for (const core::Frame& each : finding.stack)
      frames.push_back({{"location", locationOf(each)}});
    result["stacks"].push_back({{"frames", frames}});
  }
  if (finding.allocation) {
    addRelated(result, finding.allocation->allocated, "allocated here");
    addRelated(result, finding.allocation->freed, "freed here");
  }
  if (finding.launch) addRelated(result, finding.launch->stack, "launched here");
  if (!finding.kernel.empty()) result["properties"]["kernel"] = finding.kernel;
  return result;
}

}  // namespace

std::string toSarif(const Results& results) {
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

  run["results"] = Json::array();
  for (const core::Finding& finding : results.findings) {
    run["results"].push_back(resultOf(finding, static_cast<size_t>(finding.kind)));
  }

  Json log = {{"$schema", "https://json.schemastore.org/sarif-2.1.0.json"}, {"version", "2.1.0"}};
  log["runs"].push_back(run);
  return log.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace cudamem::tools
