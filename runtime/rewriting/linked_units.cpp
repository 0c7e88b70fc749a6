#include "rewriting/linked_units.h"

#include <set>
#include <sstream>

namespace cudamem::core {
namespace {

struct Definition {
  std::string name;
  const ImageEntry* unit;
  bool isKernel;
  bool isWeak;
};

// nvcc begins each on a line such as `.weak .func (.param .b32 result) name(`.
void addDefinitions(const ImageEntry& unit, std::vector<Definition>& definitions) {
  std::istringstream text(unpack(unit).value_or(""));
  for (std::string line; std::getline(text, line);) {
    const bool isKernel = line.find(".entry ") != std::string::npos;
    const bool isWeak = line.starts_with(".weak ");
    const bool isShared = isWeak || line.starts_with(".visible ");
    const size_t end = line.rfind('(');
    if (!line.starts_with('.') || end == std::string::npos ||
        !(isKernel || (isShared && line.find(".func ") != std::string::npos))) {
      continue;
    }
    const size_t begin = line.rfind(' ', end) + 1;
    if (begin < end)
      definitions.push_back({line.substr(begin, end - begin), &unit, isKernel, isWeak});
  }
}

}  // namespace

LinkedUnits::Index LinkedUnits::indexFor(uint32_t ptxArchitecture,
                                         uint32_t binaryArchitecture) const {
  std::vector<Definition> definitions;
  for (const std::vector<ImageEntry>& entries : units_) {
    if (const ImageEntry* unit = choosePtx(entries, ptxArchitecture, binaryArchitecture))
      addDefinitions(*unit, definitions);
  }
  std::multiset<std::string_view> strong;
  for (const Definition& each : definitions) {
    if (!each.isWeak) strong.insert(each.name);
  }
  std::set<const ImageEntry*> doubtful;
  for (const Definition& each : definitions) {
    if (strong.count(each.name) > (each.isWeak ? 0 : 1)) doubtful.insert(each.unit);
  }
  Index index;
  for (const Definition& each : definitions) {
    if (each.isKernel)
      index.try_emplace(each.name, doubtful.contains(each.unit) ? nullptr : each.unit);
  }
  return index;
}

const ImageEntry* LinkedUnits::find(const std::string& kernel, uint32_t ptxArchitecture,
                                    uint32_t binaryArchitecture) const {
  const std::lock_guard lock(mutex_);
  const auto [index, isNew] = indices_.try_emplace({ptxArchitecture, binaryArchitecture});
  if (isNew) index->second = indexFor(ptxArchitecture, binaryArchitecture);
  const auto found = index->second.find(kernel);
  return found != index->second.end() ? found->second : nullptr;
}

}  // namespace cudamem::core
