#include "report/finding_json.h"

#include <charconv>
#include <limits>
#include <nlohmann/json.hpp>

#include "report/report_wording.h"
#include "support/format.h"
#include "support/text.h"

namespace cudamem::core {
namespace {

using Json = nlohmann::ordered_json;

constexpr uint32_t kFormatVersion = 1;
constexpr int kDeepestNesting = 16;

// Writing

void putText(Json& object, const char* key, const std::string& text) {
  if (!text.empty()) object[key] = text;
}

void putFrame(Json& object, const Frame& frame) {
  object["file"] = frame.file;
  if (printable(frame.file) != frame.file) {
    object["file_bytes"] = std::vector<uint8_t>(frame.file.begin(), frame.file.end());
  }
  object["line"] = frame.line;
  object["column"] = frame.column;
  object["function"] = frame.function;
}

void putPlace(Json& object, const Stack& stack) {
  if (stack.empty()) return;
  putFrame(object, *userFrame(stack));
  for (const Frame& frame : stack) {
    Json& entry = object["stack"].emplace_back();
    putFrame(entry, frame);
    if (frame.isSystem) entry["system"] = true;
  }
}

std::string hex(uint64_t address) { return fmt::format("{:#x}", address); }

Json allocationJson(const AllocationInfo& allocation, std::optional<uint64_t> address) {
  Json object;
  object["base"] = hex(allocation.base);
  object["size"] = allocation.sizeBytes;
  if (address) object["offset"] = static_cast<int64_t>(*address - allocation.base);
  putText(object, "api", allocation.api);
  putText(object, "name", allocation.name);
  if (!allocation.allocated.empty()) putPlace(object["allocated"], allocation.allocated);
  if (!allocation.freed.empty()) putPlace(object["freed"], allocation.freed);
  return object;
}

Json launchJson(const LaunchInfo& launch) {
  Json object;
  putPlace(object, launch.stack);
  object["grid"] = launch.grid;
  object["block"] = launch.block;
  if (launch.sharedBytes != 0) object["shared"] = launch.sharedBytes;
  if (launch.index != 0) object["index"] = launch.index;
  return object;
}

void putSighting(Json& object, const Sighting& sighting, std::optional<uint64_t> address) {
  if (sighting.allocation) object["allocation"] = allocationJson(*sighting.allocation, address);
  if (sighting.launch) object["launch"] = launchJson(*sighting.launch);
}

// Reading

// Null if the field is missing. Refuses one of another type.
const Json* field(const Json& object, const char* key, Json::value_t type) {
  const auto found = object.find(key);
  if (found == object.end() || found->is_null()) return nullptr;
  if (found->type() != type) throw JsonError(fmt::format("'{}' has the wrong type", key));
  return &*found;
}

std::string textAt(const Json& object, const char* key) {
  const Json* text = field(object, key, Json::value_t::string);
  return text != nullptr ? text->get<std::string>() : "";
}

template <typename Number>
Number toNumber(const Json& value, const char* key) {
  if (!value.is_number_unsigned() || value.get<uint64_t>() > std::numeric_limits<Number>::max()) {
    throw JsonError(fmt::format("'{}' is out of range", key));
  }
  return value.get<Number>();
}

template <typename Number>
std::optional<Number> numberAt(const Json& object, const char* key) {
  const Json* number = field(object, key, Json::value_t::number_unsigned);
  if (number == nullptr) return std::nullopt;
  return toNumber<Number>(*number, key);
}

std::optional<uint64_t> addressAt(const Json& object, const char* key) {
  const std::string text = textAt(object, key);
  if (text.empty()) return std::nullopt;
  uint64_t address = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] =
      std::from_chars(text.data() + (text.starts_with("0x") ? 2 : 0), end, address, 16);
  if (error != std::errc() || stop != end) throw JsonError(fmt::format("'{}' is not hex", key));
  return address;
}

std::optional<Dim3> dim3At(const Json& object, const char* key) {
  const Json* array = field(object, key, Json::value_t::array);
  if (array == nullptr) return std::nullopt;
  Dim3 result{};
  if (array->size() != result.size()) throw JsonError(fmt::format("'{}' is not [x,y,z]", key));
  for (size_t i = 0; i < result.size(); ++i) result[i] = toNumber<uint32_t>((*array)[i], key);
  return result;
}

template <typename Enum>
std::optional<Enum> nameAt(const Json& object, const char* key,
                           std::optional<Enum> (*named)(std::string_view)) {
  const std::string name = textAt(object, key);
  const std::optional<Enum> value = named(name);
  if (!value && !name.empty()) throw JsonError(fmt::format("unknown {} '{}'", key, name));
  return value;
}

Frame frameIn(const Json& object) {
  const Json* isSystem = field(object, "system", Json::value_t::boolean);
  const Json* fileBytes = field(object, "file_bytes", Json::value_t::array);
  const auto bytes =
      fileBytes != nullptr ? fileBytes->get<std::vector<uint8_t>>() : std::vector<uint8_t>();
  return {.file = fileBytes != nullptr ? std::string(bytes.begin(), bytes.end())
                                       : textAt(object, "file"),
          .function = textAt(object, "function"),
          .line = numberAt<uint32_t>(object, "line").value_or(0),
          .column = numberAt<uint32_t>(object, "column").value_or(0),
          .isSystem = isSystem != nullptr && isSystem->get<bool>()};
}

Stack placeIn(const Json* object) {
  if (object == nullptr) return {};
  Stack stack;
  if (const Json* frames = field(*object, "stack", Json::value_t::array)) {
    for (const Json& frame : *frames) stack.push_back(frameIn(frame));
  }
  if (stack.empty() && object->contains("file")) stack.push_back(frameIn(*object));
  return stack;
}

AllocationInfo allocationIn(const Json& object) {
  return {.base = addressAt(object, "base").value_or(0),
          .sizeBytes = numberAt<uint64_t>(object, "size").value_or(0),
          .api = textAt(object, "api"),
          .name = textAt(object, "name"),
          .allocated = placeIn(field(object, "allocated", Json::value_t::object)),
          .freed = placeIn(field(object, "freed", Json::value_t::object))};
}

LaunchInfo launchIn(const Json& object) {
  return {.stack = placeIn(&object),
          .grid = dim3At(object, "grid").value_or(Dim3{}),
          .block = dim3At(object, "block").value_or(Dim3{}),
          .index = numberAt<uint64_t>(object, "index").value_or(0),
          .sharedBytes = numberAt<uint64_t>(object, "shared").value_or(0)};
}

Sighting sightingIn(const Json& object) {
  Sighting sighting;
  if (const Json* allocation = field(object, "allocation", Json::value_t::object)) {
    sighting.allocation = allocationIn(*allocation);
  }
  if (const Json* launch = field(object, "launch", Json::value_t::object)) {
    sighting.launch = launchIn(*launch);
  }
  return sighting;
}

Finding findingIn(const Json& object) {
  if (!object.is_object()) throw JsonError("not a JSON object");
  if (numberAt<uint32_t>(object, "version") != kFormatVersion) {
    throw JsonError("not a cudamem finding of version 1");
  }
  const std::optional<Kind> kind = nameAt(object, "kind", kindNamed);
  if (!kind) throw JsonError("'kind' is missing");
  Finding finding{.kind = *kind,
                  .stack = placeIn(&object),
                  .access = nameAt(object, "access", accessNamed),
                  .space = nameAt(object, "space", spaceNamed),
                  .sizeBytes = numberAt<uint64_t>(object, "size"),
                  .address = addressAt(object, "address"),
                  .alignment = numberAt<uint32_t>(object, "alignment").value_or(0),
                  .operation = textAt(object, "operation"),
                  .kernel = textAt(object, "kernel"),
                  .block = dim3At(object, "block"),
                  .thread = dim3At(object, "thread"),
                  .count = numberAt<uint64_t>(object, "count").value_or(1)};
  Sighting first = sightingIn(object);
  finding.allocation = std::move(first.allocation);
  finding.launch = std::move(first.launch);
  if (const Json* others = field(object, "others", Json::value_t::array)) {
    for (const Json& other : *others) addSighting(finding, sightingIn(other));
  }
  if (const Json* notes = field(object, "notes", Json::value_t::array)) {
    for (const Json& note : *notes) finding.notes.push_back(note.get<std::string>());
  }
  // A message that only words the other fields was not the finding's own.
  if (std::string message = textAt(object, "message"); message != messageOf(finding)) {
    finding.message = std::move(message);
  }
  return finding;
}

}  // namespace

std::string countTail(uint64_t count) { return fmt::format("{:<20}}}\n", count); }

std::string toJsonLine(const Finding& finding) {
  Json object;
  object["version"] = kFormatVersion;
  object["kind"] = nameOf(finding.kind);
  object["message"] = messageOf(finding);
  putPlace(object, finding.stack);
  if (finding.access) object["access"] = nameOf(*finding.access);
  if (finding.space && finding.space < abi::Space::Unknown)
    object["space"] = nameOf(*finding.space);
  if (finding.sizeBytes) object["size"] = *finding.sizeBytes;
  if (finding.address) object["address"] = hex(*finding.address);
  if (finding.alignment != 0) object["alignment"] = finding.alignment;
  putText(object, "operation", finding.operation);
  putText(object, "kernel", finding.kernel);
  if (finding.block) object["block"] = *finding.block;
  if (finding.thread) object["thread"] = *finding.thread;
  putSighting(object, {finding.allocation, finding.launch}, finding.address);
  for (const Sighting& other : finding.others) {
    putSighting(object["others"].emplace_back(Json::object()), other, std::nullopt);
  }
  if (!finding.notes.empty()) object["notes"] = finding.notes;

  std::string line = object.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
  line.pop_back();
  return line + ",\"count\":" + countTail(finding.count);
}

Finding fromJsonLine(std::string_view line) {
  // Copying a deeply nested value would overflow the stack.
  const auto limitDepth = [](int depth, Json::parse_event_t, Json&) {
    if (depth > kDeepestNesting) throw JsonError("nested too deeply");
    return true;
  };
  try {
    return findingIn(Json::parse(line, limitDepth));
  } catch (const Json::parse_error& error) {
    throw JsonError(fmt::format("not valid JSON at byte {}", error.byte));
  } catch (const Json::exception& error) {
    throw JsonError(error.what());
  }
}

}  // namespace cudamem::core
