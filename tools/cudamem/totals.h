// What a run's processes say of their launches.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>

#include "common/files.h"
#include "common/words.h"

namespace cudamem::tools {

struct Totals {
  uint64_t processes = 0;
  uint64_t checkedLaunches = 0;
  uint64_t uncheckedLaunches = 0;
  uint64_t unloggedFindings = 0;
  bool hasCheckedTensors = false;
  std::set<std::string> kernels;
  // The launches of each kernel that ran unchecked, by the reason.
  std::map<std::string, std::map<std::string, uint64_t>> unchecked;
};

// Each process appends a line when it exits.
Totals readTotals(const Path& file);

// A line for each reason, with its kernels, and then one with the sums.
Words summaryOf(const Totals& totals, uint64_t findings);

}  // namespace cudamem::tools
