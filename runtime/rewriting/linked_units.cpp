#include "rewriting/linked_units.h"

#include <algorithm>
#include <span>

#include "abi/rewriter.h"

namespace cudamem::core {

void LinkIndex::add(const ImageEntry& ptx, const std::vector<std::string>& symbols) {
  if (!symbols[abi::kReasonPart].empty()) {
    problem_ = symbols[abi::kReasonPart];
    return addClosedFile();
  }
  File file{&ptx, {}};
  for (const std::string& symbol : std::span(symbols).subspan(abi::kFirstSymbolPart)) {
    if (symbol.empty()) continue;
    const auto role = static_cast<abi::SymbolRole>(symbol[0]);
    const std::string name = symbol.substr(1);
    if (role == abi::SymbolRole::PrivateVariable) privateVariables_.insert(name);
    if (role == abi::SymbolRole::Undefined || role == abi::SymbolRole::Weak)
      file.needs.emplace_back(name, role == abi::SymbolRole::Weak);
    if (role != abi::SymbolRole::Strong && role != abi::SymbolRole::Weak) continue;
    Definition& known = definitions_.try_emplace(name, Definition{files_.size()}).first->second;
    if (role == abi::SymbolRole::Strong) known = {files_.size(), known.strongCount + 1};
  }
  files_.push_back(std::move(file));
}

PtxFiles LinkIndex::filesFor(const std::string& kernel) const {
  const auto own = definitions_.find(kernel);
  if (own == definitions_.end() || own->second.strongCount > 1) return {};
  std::vector<size_t> chosen{own->second.file};
  PtxFiles result;
  for (size_t next = 0; next < chosen.size(); ++next) {
    const File& file = files_[chosen[next]];
    result.files.push_back(file.ptx);
    for (const auto& [name, isWeak] : file.needs) {
      const auto found = definitions_.find(name);
      if (found == definitions_.end() || (isWeak && found->second.strongCount == 0)) continue;
      if (std::ranges::count(chosen, found->second.file) == 0) chosen.push_back(found->second.file);
    }
  }
  result.isWhole = isWhole_ && chosen.size() == files_.size();
  return result;
}

PtxFiles LinkIndex::allFilesFor(const std::string& kernel) const {
  PtxFiles result = filesFor(kernel);
  for (const File& file : files_) {
    if (std::ranges::count(result.files, file.ptx) == 0) result.files.push_back(file.ptx);
  }
  result.isWhole = isWhole_;
  return result;
}

bool LinkIndex::isAmbiguous(const std::string& variable) const {
  return privateVariables_.count(variable) + definitions_.count(variable) > 1;
}

const LinkIndex& LinkedUnits::indexFor(Architectures architectures, ListSymbols list) const {
  const std::lock_guard lock(mutex_);
  const auto [found, isNew] = indices_.try_emplace(architectures);
  LinkIndex& index = found->second;
  if (!isNew) return index;
  for (const std::vector<ImageEntry>& entries : units_) {
    if (const ImageEntry* ptx = choosePtx(entries, architectures.ptx, architectures.binary)) {
      index.add(*ptx, list(*ptx));
    } else {
      index.addClosedFile();
    }
  }
  return index;
}

}  // namespace cudamem::core
