// Keeps a context's table up to date for a launch.
#pragma once

#include "core/state/contexts.h"

namespace cudamem::core {

// While one lives, the context's table is up to date and counts as being read.
class TableRead {
 public:
  TableRead(const Contexts& contexts, ContextState& context, const Launch& launch,
            bool knowsItsNumber)
      : table_(context.table()) {
    if (table_ != nullptr)
      table_->beginRead({launch, knowsItsNumber, contexts.unreachableFrom(context)});
  }
  ~TableRead() {
    if (table_ != nullptr) table_->endRead();
  }
  TableRead(const TableRead&) = delete;
  TableRead& operator=(const TableRead&) = delete;

 private:
  TableFeed* table_;
};

}  // namespace cudamem::core
