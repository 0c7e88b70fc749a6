#include "nvcc/gpu_targets.h"

#include <algorithm>
#include <cstdlib>

#include "common/tool.h"
#include "driver/plan.h"

namespace cudamem::tools {
namespace {

// 900 for sm_90a.
long versionOf(const std::string& gpu) { return std::strtol(gpu.c_str() + 3, nullptr, 10) * 10; }

// The items of "sm_80,sm_86" or "[sm_80,sm_86]".
Words itemsOf(std::string text) {
  std::erase_if(text,
                [](char c) { return std::string_view("[]\"'\\ ").find(c) != std::string::npos; });
  return split(text, ',');
}

std::string asGpu(const std::string& name) {
  if (!name.starts_with("sm_") && !name.starts_with("compute_") && !name.starts_with("lto_")) {
    throw Error("unsupported GPU architecture '" + name + "'");
  }
  return "sm" + name.substr(name.find('_'));
}

class TargetList {
 public:
  explicit TargetList(const KeywordResolver& resolve) : resolve_(resolve) {}

  // Each of `codes` is its own virtual architecture if `arch` is empty.
  void add(const std::string& arch, const Words& codes) {
    for (const std::string& code : codes) {
      if (code == "native" || code == "all" || code == "all-major") {
        add("", resolve_(code));
        continue;
      }
      const GpuTarget target{asGpu(code), asGpu(arch.empty() ? code : arch)};
      const auto known = std::ranges::find(targets_, target.gpu, &GpuTarget::gpu);
      // A GPU runs its machine code, where there is any, and not the PTX.
      const bool isFirstMachineCode = code.starts_with("sm_") && assembled_.insert(code).second;
      if (known == targets_.end()) {
        targets_.push_back(target);
      } else if (isFirstMachineCode) {
        *known = target;
      }
    }
  }

  // "arch=compute_80,code=[sm_80,sm_86]", with the two in either order.
  void addGencode(const std::string& text) {
    std::string arch;
    Words codes;
    for (const std::string& item : itemsOf(text)) {
      if (item.starts_with("arch=")) {
        arch = item.substr(5);
      } else {
        codes.push_back(item.starts_with("code=") ? item.substr(5) : item);
      }
    }
    add(arch, codes);
  }

  const std::vector<GpuTarget>& targets() const { return targets_; }

 private:
  const KeywordResolver& resolve_;
  std::vector<GpuTarget> targets_;
  std::set<std::string> assembled_;
};

}  // namespace

std::vector<GpuTarget> gpuTargets(const NvccCommandLine& line, const KeywordResolver& resolve) {
  TargetList list(resolve);
  if (line.has("cudamem-arch")) {
    list.add("", itemsOf(line.last("cudamem-arch")));
  } else {
    for (const std::string& text : line.values("gencode")) list.addGencode(text);
    if (line.has("code")) {
      list.add(line.last("arch"), itemsOf(join(line.values("code"), ",")));
    } else {
      list.add("", itemsOf(line.last("arch")));
    }
  }
  if (list.targets().empty()) list.add("", {kDefaultArchitecture});
  return list.targets();
}

Words clangFlagsFor(const GpuTarget& target, std::set<std::string>& warnings) {
  Words flags = {"--offload-arch=" + target.gpu};
  const std::string only = "-Xarch_" + target.gpu;
  std::string features = target.features;
  if (features.ends_with('f') && features != target.gpu) {
    features.pop_back();
    warnings.insert("clang has no family architectures, so compute" + target.features.substr(2) +
                    " is built as compute" + features.substr(2));
  }
  // Not the macro alone: libraries choose their host code by the version of the PTX. -Wp is the one
  // way to the compiler proper that -Xarch allows.
  if (features != target.gpu) {
    append(flags, {only, "-Wp,-target-cpu," + features + ",-tune-cpu," + target.gpu});
  }
  if (features.ends_with('a')) {
    const std::string version = std::to_string(versionOf(features));
    append(flags, {only, "-D__CUDA_ARCH_SPECIFIC__=" + version, only,
                   "-D__CUDA_ARCH_FAMILY_SPECIFIC__=" + version});
  }
  return flags;
}

std::string architectureList(const std::vector<GpuTarget>& targets) {
  std::set<long> versions;
  for (const GpuTarget& target : targets) versions.insert(versionOf(target.features));
  Words items;
  for (const long version : versions) items.push_back(std::to_string(version));
  return join(items, ",");
}

}  // namespace cudamem::tools
