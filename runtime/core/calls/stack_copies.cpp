#include "core/calls/stack_copies.h"

#include "core/stacks/symboliser.h"

namespace cudamem::core {

void StackCopies::note(const HostCall& call, abi::AccessKind access, uint64_t address,
                       uint64_t sizeBytes) {
  const std::optional<LiveFrame> frame = LiveFrame::holding(address);
  if (!frame) return;
  const StackCopy copy{*frame, stacks_.capture(call), call.name, access, address, sizeBytes};
  const std::lock_guard lock(mutex_);
  described_.insert_or_assign(address, copy);
}

std::vector<StackCopy> StackCopies::take(std::span<const uint64_t> pointers) {
  std::vector<StackCopy> copies;
  const std::lock_guard lock(mutex_);
  for (const uint64_t pointer : pointers) {
    if (const auto entry = described_.extract(pointer)) copies.push_back(entry.mapped());
  }
  return copies;
}

void StackCopies::reportIfGone(const StackCopy& copy, const Launch& replay) {
  if (!copy.frame.hasReturned()) return;
  const Stack stack = stacks_.stack(copy.described);
  findings_.report(
      {.kind = Kind::UseAfterScope,
       .stack = stack,
       .access = copy.access,
       .sizeBytes = copy.sizeBytes,
       .address = copy.address,
       .operation = nameOfCall(stack, copy.api),
       .message = "a graph repeats this copy at each launch, and the function whose local variable "
                  "it uses has returned",
       .notes = {"the graph was launched at " + findings_.placeOf(replay.stack),
                 "keep the host buffer for as long as the graph may run"}});
}

}  // namespace cudamem::core
