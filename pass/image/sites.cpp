#include "image/sites.h"

#include <llvm/Demangle/Demangle.h>
#include <llvm/IR/GlobalVariable.h>
#include <llvm/Support/FormatVariadic.h>

#include "abi/image.h"

using namespace llvm;

namespace cudamem::pass {
namespace {

// JSON holds only UTF-8, and a file's name need not be.
json::Value asJson(StringRef text) {
  if (json::isUTF8(text)) return text.str();
  return json::Array(text.bytes());
}

// As the source spells it: the optimiser appends suffixes, and mangling adds the enclosing
// function.
std::string nameOf(const Value& variable) {
  const StringRef name = variable.getName().split('.').first.split("__static__").first;
  if (!isa<GlobalVariable>(variable)) return name.str();
  const std::string demangled = demangle(name);
  return name.starts_with("_ZZ") ? StringRef(demangled).rsplit("::").second.str() : demangled;
}

}  // namespace

uint32_t SiteTable::Pool::add(const json::Value& value) {
  const std::string text = formatv("{0}", value);
  const auto [entry, isNew] = numbers_.try_emplace(text, numbers_.size());
  if (isNew) {
    if (numbers_.size() >> abi::kHandleIndexBits != 0) {
      reportFatalUsageError("cudamem: too many memory accesses in one file; split it");
    }
    text_ += text_.empty() ? text : "," + text;
  }
  return entry->second;
}

SiteTable::SiteTable(uint64_t moduleId) : moduleId_(moduleId) {
  variables_.add(json::Object{});  // Number zero stands for no variable.
}

uint32_t SiteTable::addString(StringRef text) { return strings_.add(asJson(text)); }

json::Array SiteTable::addFrames(ArrayRef<SourceFrame> frames) {
  json::Array numbers;
  for (const SourceFrame& frame : frames) {
    const auto [entry, isNew] = knownFrames_.try_emplace(frame);
    if (isNew) {
      entry->second = frames_.add(json::Array{addString(frame.file), addString(frame.function),
                                              frame.line, frame.column, frame.isSystem ? 1 : 0});
    }
    numbers.push_back(entry->second);
  }
  return numbers;
}

uint32_t SiteTable::addSite(const Site& site) {
  json::Object object{{"frames", addFrames(site.place)}};
  if (site.kind) object["access"] = static_cast<int>(*site.kind);
  if (site.space != abi::Space::Unknown) object["space"] = static_cast<int>(site.space);
  if (site.sizeBytes != 0) object["size"] = site.sizeBytes;
  if (site.alignment != 0) object["alignment"] = site.alignment;
  if (site.variable != 0) object["variable"] = site.variable;
  if (!site.others.empty()) object["others"] = addFrames(site.others);
  if (!site.what.empty()) object["what"] = addString(site.what);
  return sites_.add(std::move(object));
}

uint32_t SiteTable::addVariable(const Value& variable, abi::Space space, uint64_t sizeBytes) {
  json::Object object{{"space", static_cast<int>(space)}, {"size", sizeBytes}};
  if (const std::string name = nameOf(variable); !name.empty()) object["name"] = addString(name);
  return variables_.add(std::move(object));
}

uint32_t SiteTable::addPart(const Place& place, abi::Space space) {
  json::Object object{{"space", static_cast<int>(space)},
                      {"role", static_cast<int>(abi::VariableRole::Part)}};
  if (!place.empty()) object["frame"] = addFrames(place.front()).front();
  return variables_.add(std::move(object));
}

uint32_t SiteTable::addMember(StringRef name, abi::Space space) {
  return variables_.add(json::Object{{"space", static_cast<int>(space)},
                                     {"role", static_cast<int>(abi::VariableRole::Member)},
                                     {"name", addString(name)}});
}

void SiteTable::addKernel(uint32_t kernelId, StringRef name) {
  kernels_.add(json::Object{{"id", kernelId}, {"name", addString(name)}});
}

std::string SiteTable::toJson() const {
  return R"({"strings":[)" + strings_.text() + R"(],"frames":[)" + frames_.text() +
         R"(],"variables":[)" + variables_.text() + R"(],"sites":[)" + sites_.text() +
         R"(],"kernels":[)" + kernels_.text() + "]}";
}

}  // namespace cudamem::pass
