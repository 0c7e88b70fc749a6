// What the host knows of one allocation.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "abi/records.h"
#include "backend/backend.h"
#include "core/stacks/call_stack.h"

namespace cudamem::core {

// How we came to know of a block.
enum class Source : uint8_t {
  Intercepted,  // Checked code allocated it.
  Observed,     // Other code did, and we were told.
  Learned,      // We asked the driver about a pointer.
};

struct Block {
  uint64_t base = 0;
  uint64_t sizeBytes = 0;   // As the program asked for.
  uint64_t extraBytes = 0;  // The gap and shadow that we added behind it.
  // The driver's id for it, or zero if we have not asked.
  uint64_t bufferId = 0;
  abi::AddressRange reservation{};  // Around a run of mappings.
  uint32_t pitchBytes = 0;          // If its rows have bounds of their own,
  uint32_t widthBytes = 0;          // which are so long.
  ContextId context = 0;
  uint64_t serial = 0;        // Counts blocks as they enter the map.
  uint64_t launchesThen = 0;  // How many launches came before it.
  abi::Handle variable = 0;
  const char* api = "";  // Never freed.
  std::shared_ptr<const std::string> name;
  StackId allocated = 0;
  StackId freed = 0;
  MemoryKind kind = MemoryKind::Device;
  Source source = Source::Intercepted;

  bool hasGap : 1 = false;  // A whole one, of abi::kGapBytes or more.
  bool isShadowed : 1 = false;
  bool isWhollyWritten : 1 = false;  // By one copy or set, so the shadow has nothing to tell.
  bool isReadOnly : 1 = false;
  bool hasOpenEnd : 1 = false;
  bool isFreed : 1 = false;
  bool isReleased : 1 = false;  // Freed, and CUDA has the memory back.
  // Another process, or a pool with a limit, needs the memory as soon as it is freed.
  bool mustNotBeHeld : 1 = false;
  bool hasMarks : 1 = false;  // Pool blocks have been marked inside it.
  // Marks overlapped here without being released, as they do when one pool lives in another.
  bool hasNestedMarks : 1 = false;
  // Marks changed here during a stream capture, so a replay may use any that there has been since.
  bool isCaptured : 1 = false;
  bool servesGraphs : 1 = false;    // So may other work, which takes what replays leave here.
  bool preparesBlocks : 1 = false;  // The pool has set memory that no live mark holds.
  bool isTensor : 1 = false;        // A framework's mark. Its pool never touches the memory itself.

  void release() {
    isFreed = isReleased = hasOpenEnd = true;
    hasGap = isShadowed = hasMarks = false;
    extraBytes = 0;
  }

  [[nodiscard]] uint64_t end() const { return base + sizeBytes; }
  [[nodiscard]] abi::AddressRange range() const { return {base, end()}; }
  // The context that alone can reach it without peer access, or zero.
  [[nodiscard]] ContextId privateTo() const {
    return kind == MemoryKind::Device && source != Source::Learned ? context : 0;
  }
  [[nodiscard]] bool isSparse() const { return reservation.end - reservation.begin > sizeBytes; }
  [[nodiscard]] bool hasLayout() const { return hasMarks ? isShadowed : pitchBytes != 0; }
  // With what we added.
  [[nodiscard]] abi::AddressRange extent() const { return {base, end() + extraBytes}; }
};

}  // namespace cudamem::core
