// Turns what the device recorded into a finding, with all that the host can add.
#pragma once

#include "abi/records.h"
#include "core/finding.h"
#include "core/process.h"

namespace cudamem::core {

Kind kindOf(abi::Fault fault);

// Any record whose fault is in range will do, however wrong the rest is. A suspect comes out as
// what it would be if its address proved invalid. The count is left at one.
Finding findingOf(const abi::Record& record, Process& process);

}  // namespace cudamem::core
