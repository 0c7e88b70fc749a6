// The findings of many processes, each once.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "common/files.h"
#include "common/words.h"
#include "report/finding.h"

namespace cudamem::tools {

class MergedFindings {
 public:
  // Reads a JSON log. What cannot be read becomes a problem, and costs no other finding.
  void addLog(const Path& file);

  // In the order first seen. A repeat has added its count and its places to the first.
  std::vector<core::Finding> takeFindings() { return std::move(findings_); }
  const Words& problems() const { return problems_; }

 private:
  void add(core::Finding finding);

  std::vector<core::Finding> findings_;
  std::map<std::string, size_t> indexByIdentity_;
  Words problems_;
};

// The *.jsonl files in a folder, sorted.
std::vector<Path> logsIn(const Path& folder);

}  // namespace cudamem::tools
