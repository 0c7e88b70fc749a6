#include "variants/stack_growth.h"

#include <algorithm>

#include "image/image_writer.h"
#include "ir/checked_calls.h"
#include "variants/helper_versions.h"
#include "variants/register_probe.h"

using namespace llvm;

namespace cudamem::pass {
namespace {

// A function that calls another saves at least its return address.
constexpr unsigned kSmallestFrameBytes = 8;

}  // namespace

void measureStackGrowth(Module& module, ArrayRef<KernelVariants> kernels,
                        const DeviceOptions& options) {
  SmallVector<Function*> deep;
  SmallVector<Function*> probed;
  for (const KernelVariants& kernel : kernels) {
    if (!kernel.has(abi::kUnboundedStack) || kernel.plain() == nullptr) continue;
    deep.push_back(&kernel.selfContained());
    probed.append({&kernel.selfContained(), kernel.plain()});
  }
  const StringMap<Usage> usage = probeUsage(module, probed, options);
  unsigned growth = 0;
  for (const auto& [name, plain] : usage) {
    // One without a frame is a leaf, which is on the stack once.
    if (!name.ends_with(kPlainHelperSuffix) || plain.frameBytes < kSmallestFrameBytes) continue;
    const StringRef original = name.drop_back(kPlainHelperSuffix.size());
    const unsigned checkedBytes =
        usage.lookup(original).frameBytes + usage.lookup(checkedNameOf(original)).frameBytes;
    growth = std::max(growth, divideCeil(checkedBytes, plain.frameBytes));
  }
  for (Function* kernel : deep) setStackGrowth(*kernel, growth);
}

}  // namespace cudamem::pass
