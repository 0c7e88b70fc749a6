#include "analysis/access.h"

#include <llvm/IR/Constants.h>

using namespace llvm;

namespace cudamem::pass {

std::optional<uint64_t> Access::constantSize() const {
  const auto* bytes = dyn_cast<ConstantInt>(sizeBytes);
  if (bytes == nullptr || rows != 1) return std::nullopt;
  return bytes->getZExtValue();
}

bool Access::isSimple() const {
  const std::optional<uint64_t> bytes = constantSize();
  return bytes && *bytes <= kMaxSimpleBytes && !isCollective;
}

}  // namespace cudamem::pass
