#include "core/memory/poison.h"

#include "abi/table.h"

namespace cudamem::core {

void poison(Device& device, const Block& block, abi::AddressRange part, StreamHandle stream) {
  const uint64_t shadow = part.begin + abi::shadowOffset(block.sizeBytes);
  const uint64_t sizeBytes = part.end - part.begin;
  if (stream != 0) {
    device.fillInStream({part.begin, sizeBytes}, abi::kPoisonByte, stream);
    device.fillInStream({shadow, sizeBytes}, 0, stream);
  } else {
    device.fill(part.begin, abi::kPoisonByte, sizeBytes);
    device.fill(shadow, 0, sizeBytes);
    device.finishCopies();
  }
}

}  // namespace cudamem::core
