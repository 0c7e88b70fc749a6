#include "report/site_table.h"

#include <cxxabi.h>
#include <llvm/Demangle/Demangle.h>

#include <cstdlib>
#include <map>
#include <mutex>
#include <nlohmann/json.hpp>

#include "report/generated_lines.h"
#include "support/diagnostics.h"

namespace cudamem::core {
namespace {

using Json = nlohmann::ordered_json;

// Whatever is missing or has the wrong type reads as null, then as zero or as empty.
const Json& nothing() {
  static const auto* const kNull = new Json;
  return *kNull;
}

const Json& member(const Json& object, const char* key) {
  const auto found = object.find(key);
  return found != object.end() ? *found : nothing();
}

const Json& element(const Json& array, uint64_t index) {
  return array.is_array() && index < array.size() ? array[index] : nothing();
}

uint64_t number(const Json& value, uint64_t fallback = 0) {
  return value.is_number_unsigned() ? value.get<uint64_t>() : fallback;
}

abi::Space spaceOf(const Json& object) {
  constexpr auto kUnknown = static_cast<uint64_t>(abi::Space::Unknown);
  return static_cast<abi::Space>(std::min(number(member(object, "space"), kUnknown), kUnknown));
}

// The text of one module, as abi/image.h describes it.
class ModuleText {
 public:
  explicit ModuleText(std::string text) : text_(std::move(text)) {}

  const Json& row(const char* table, uint64_t index) { return element(rows(table), index); }

  const Json& rows(const char* table) {
    if (!text_.empty()) {
      root_ = Json::parse(text_, nullptr, /*allow_exceptions=*/false);
      if (root_.is_discarded()) warn("a module's table of source lines is damaged");
      text_ = std::string();
    }
    const Json& found = member(root_, table);
    return found.is_array() ? found : nothing();
  }

  std::string string(const Json& index) {
    const Json& text = index.is_string() ? index : row("strings", number(index, kNoIndex));
    if (text.is_string()) return text.get<std::string>();
    std::string bytes;
    for (const Json& byte : text.is_array() ? text : nothing()) {
      bytes += static_cast<char>(number(byte, '?'));
    }
    return bytes;
  }

  void addFrame(Stack& stack, const Json& index) {
    const Json& frame = row("frames", number(index, kNoIndex));
    if (!frame.is_array()) return;
    stack.push_back({.file = string(element(frame, 0)),
                     .function = string(element(frame, 1)),
                     .line = static_cast<uint32_t>(number(element(frame, 2))),
                     .column = static_cast<uint32_t>(number(element(frame, 3))),
                     .isSystem = number(element(frame, 4)) != 0});
    followToOrigin(stack.back());
  }

  Stack stack(const Json& indices) {
    Stack frames;
    for (const Json& index : indices) addFrame(frames, index);
    return frames;
  }

  static constexpr uint64_t kNoIndex = ~uint64_t{0};

 private:
  std::string text_;
  Json root_;
};

}  // namespace

class SiteTable::Impl {
 public:
  // Null if the module or the row is unknown.
  std::pair<ModuleText*, const Json*> find(const char* table, abi::Handle handle) {
    const auto module = modules.find(abi::moduleOf(handle));
    if (handle == 0 || module == modules.end()) return {};
    const Json& row = module->second.row(table, abi::indexOf(handle));
    return {&module->second, row.is_object() ? &row : nullptr};
  }

  std::mutex mutex;
  std::map<uint64_t, ModuleText> modules;
  std::map<uint32_t, std::string> kernelNames;
};

SiteTable::SiteTable() : impl_(std::make_unique<Impl>()) {}
SiteTable::~SiteTable() = default;

void SiteTable::addModule(uint64_t moduleId, std::string json) {
  const std::scoped_lock lock(impl_->mutex);
  impl_->modules.try_emplace(moduleId, ModuleText(std::move(json)));
}

bool SiteTable::hasModule(uint64_t moduleId) const {
  const std::scoped_lock lock(impl_->mutex);
  return impl_->modules.contains(moduleId);
}

std::optional<Site> SiteTable::site(abi::Handle handle) const {
  const std::scoped_lock lock(impl_->mutex);
  const auto [module, row] = impl_->find("sites", handle);
  if (row == nullptr) return std::nullopt;
  Site site{.frames = module->stack(member(*row, "frames")),
            .space = spaceOf(*row),
            .sizeBytes = number(member(*row, "size")),
            .alignment = static_cast<uint32_t>(number(member(*row, "alignment"))),
            .others = module->stack(member(*row, "others")),
            .what = module->string(member(*row, "what"))};
  const uint64_t access = number(member(*row, "access"), ModuleText::kNoIndex);
  if (access <= static_cast<uint64_t>(abi::AccessKind::Atomic)) {
    site.access = static_cast<abi::AccessKind>(access);
  }
  const uint64_t variable = number(member(*row, "variable"), ModuleText::kNoIndex);
  if (variable < module->rows("variables").size()) {
    site.variable = abi::makeHandle(abi::moduleOf(handle), variable);
  }
  return site;
}

Stack SiteTable::frames(abi::Handle handle) const { return site(handle).value_or(Site{}).frames; }

std::optional<Variable> SiteTable::variable(abi::Handle handle) const {
  const std::scoped_lock lock(impl_->mutex);
  const auto [module, row] = impl_->find("variables", handle);
  if (row == nullptr) return std::nullopt;
  Variable variable{.name = module->string(member(*row, "name")),
                    .space = spaceOf(*row),
                    .sizeBytes = number(member(*row, "size")),
                    .role = static_cast<abi::VariableRole>(number(member(*row, "role")))};
  module->addFrame(variable.declared, member(*row, "frame"));
  return variable;
}

std::string SiteTable::kernelName(uint32_t kernelId) const {
  if (kernelId == 0) return "";
  const std::scoped_lock lock(impl_->mutex);
  if (const auto known = impl_->kernelNames.find(kernelId); known != impl_->kernelNames.end()) {
    return known->second;
  }
  for (auto& [moduleId, module] : impl_->modules) {
    for (const Json& kernel : module.rows("kernels")) {
      if (number(member(kernel, "id")) != kernelId) continue;
      return impl_->kernelNames[kernelId] = demangle(module.string(member(kernel, "name")));
    }
  }
  return "";
}

uint32_t SiteTable::siteCount(uint64_t moduleId) const {
  const std::scoped_lock lock(impl_->mutex);
  const auto module = impl_->modules.find(moduleId);
  return module != impl_->modules.end() ? module->second.rows("sites").size() : 0;
}

std::string demangle(std::string_view symbol) {
  // With -fgpu-rdc, clang adds such a suffix to what is static.
  for (const std::string_view suffix : {"__intern__", "__static__"}) {
    if (symbol.starts_with("_Z")) symbol = symbol.substr(0, symbol.rfind(suffix));
  }
  std::string name(symbol);
  if (!name.starts_with("_Z")) return name;  // "f" would be read as the type float.
  std::unique_ptr<char, decltype(&std::free)> text(
      ::abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr), &std::free);
  // libstdc++ before 14 cannot read how clang spells `auto`, dependent and constrained parameters.
  if (text == nullptr) text.reset(llvm::itaniumDemangle(name));
  return text != nullptr ? text.get() : name;
}

}  // namespace cudamem::core
