// Turns what the device recorded into a finding, with all that the host can add.
#pragma once

#include "abi/records.h"
#include "backend/backend.h"
#include "core/findings/findings.h"
#include "core/kernels/launch_log.h"
#include "core/memory/address_space.h"
#include "report/finding.h"
#include "report/site_table.h"

namespace cudamem::core {

struct RecordParts {
  Backend& backend;
  SiteTable& sites;
  AddressSpace& memory;
  LaunchLog& launches;
  Findings& findings;
};

Kind kindOf(abi::Fault fault);

// Any record whose fault is in range will do, however wrong the rest is. A suspect comes out as
// what it would be if its address proved invalid. The count is left at one.
Finding findingOf(const abi::Record& record, const RecordParts& parts);

}  // namespace cudamem::core
