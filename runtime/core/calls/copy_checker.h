// Checks the host's copies and sets against the allocations, and keeps the shadow up to date.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "backend/backend.h"
#include "core/calls/stack_copies.h"
#include "core/findings/findings.h"
#include "core/memory/address_space.h"
#include "core/state/contexts.h"
#include "core/streams/stream_order.h"
#include "support/function_ref.h"

namespace cudamem::core {

// Up to three dimensions of bytes.
struct Region {
  uint64_t pointer = 0;      // As the program passed it; this decides which allocation is meant.
  uint64_t offsetBytes = 0;  // Of the first byte.
  uint64_t widthBytes = 0;
  uint64_t height = 1;
  uint64_t pitchBytes = 0;
  uint64_t depth = 1;
  uint64_t layerPitchBytes = 0;
  uint64_t variableBytes = 0;  // From abi::CallSite, for `pointer`.

  [[nodiscard]] bool empty() const { return widthBytes == 0 || height == 0 || depth == 0; }
  // From the first byte to the last. Saturates.
  [[nodiscard]] uint64_t spanBytes() const;
};

// Has the values of cudaMemcpyKind.
enum class Direction : uint8_t { HostToHost, HostToDevice, DeviceToHost, DeviceToDevice, Inferred };

// A side that is not linear memory, or that a set lacks, is left empty.
struct Copy {
  Region to;
  Region from;
  Direction direction = Direction::Inferred;
  StreamHandle stream = kLegacyStream;  // Zero for a graph's node, which is only being described.
  bool isHint = false;                  // Such as a prefetch of `from`. It changes no data.
};

// Thread-safe.
class CopyChecker {
 public:
  struct Parts {
    Backend& backend;
    AddressSpace& memory;
    StreamOrder& order;
    Findings& findings;
    StackCopies& stackCopies;
  };

  // A faulty copy must not happen, but must fail as it would without gaps and quarantine. For
  // Sabotaged, the real call is to be made with a null pointer.
  enum class How : uint8_t { AsWritten, Sabotaged };

  CopyChecker(const Parts& parts, Contexts& contexts) : parts_(parts), contexts_(contexts) {}

  Status copy(const HostCall& call, std::span<const Copy> copies, FunctionRef<Status(How)> real);
  // The address of a variable, whose block is then known. Zero if it is none.
  uint64_t locateSymbol(const HostCall& call, const void* symbol);

 private:
  [[nodiscard]] Finding describe(const HostCall& call, const Region& region,
                                 abi::AccessKind access) const;
  struct Side {
    std::optional<Block> block;
    bool mustNotHappen = false;
  };
  Side check(const HostCall& call, const Copy& copy, abi::AccessKind access);
  [[nodiscard]] bool isForGraph(const Copy& copy) const;
  [[nodiscard]] bool allows(const Block& block, const Copy& copy, const Region& region) const;
  bool overrunsHostMemory(const HostCall& call, const Region& region, abi::AccessKind access);
  void explainFailure(const HostCall& call, const Copy& copy, bool knowsTo, bool knowsFrom);
  void markWritten(const Copy& copy, const Block& to, const std::optional<Block>& from);

  const Parts parts_;
  Contexts& contexts_;
};

}  // namespace cudamem::core
