// Lets a thread put off recording its faults until it ends.
//
// A call, even one that never runs, takes registers from all the code around it. So a check whose
// bounds are final makes none: it leaves the address in local memory and sets a bit. The calls come
// where nothing else is live.
//
//   note(%holds, %index)   ->   if (!%holds) { saved[3] = %index; faulty |= 1 << 3; }
//   ret                    ->   if (faulty != 0) call @__cudamem_report(...) for each bit;  ret
#pragma once

#include <llvm/IR/IRBuilder.h>

namespace cudamem::pass {

// A fault at `start` + `index` * `scale` + `constant`, unless `holds`. The rest is as
// `__cudamem_report` takes it.
struct FaultNote {
  llvm::Value* holds;
  llvm::Value* site;
  llvm::Value* traits;
  llvm::Value* variable;
  llvm::Value* launchTag;
  llvm::Value* sizeBytes;
  llvm::Value* base;
  llvm::Value* size;
  llvm::Value* start = nullptr;  // An i64 or a pointer.
  llvm::Value* index = nullptr;  // An i32 or an i64.
  bool isUnsigned = false;
  int64_t scale = 1;
  int64_t constant = 0;
};

// One instruction, which stands for the note until expandNotes.
void emitNote(llvm::IRBuilderBase& builder, const FaultNote& note);

// For a kernel whose checks are all in place.
void expandNotes(llvm::Function& kernel);

}  // namespace cudamem::pass
