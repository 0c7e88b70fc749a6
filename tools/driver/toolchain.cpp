#include "driver/toolchain.h"

#include <fstream>
#include <sstream>

#include "build_config.h"
#include "common/process.h"
#include "common/tool.h"

namespace cudamem::tools {
namespace {

constexpr int kCudaMajorVersion = 13;

std::string clangRemedy() {
  return std::string("Install clang-") + kBuiltForLlvm + ", or set CUDAMEM_CLANG to its clang++.";
}

// True for this driver, for another copy of it, and for ccache, which would find the driver again.
bool leadsBackToDriver(const Path& candidate) {
  const Path file = canonical(candidate);
  if (file == ownExecutable()) return true;
  if (file.filename() == "cudamem-clang++" || file.filename() == "ccache") return true;
  std::error_code noSibling;
  return file_size(file) == file_size(file.parent_path() / "cudamem-clang++", noSibling);
}

int cudartVersionIn(const Path& header) {
  std::ifstream stream(header);
  for (std::string line; std::getline(stream, line);) {
    if (!line.starts_with("#define")) continue;
    std::string directive;
    std::string name;
    int value = 0;
    std::istringstream(line) >> directive >> name >> value;
    if (name == "CUDART_VERSION") return value;
  }
  return 0;
}

std::optional<Toolkit> toolkitAt(const Path& folder) {
  if (folder.empty()) return std::nullopt;
  const Path root = absolute(folder);
  Toolkit toolkit{.root = root};
  if (!isExecutable(toolkit.program("ptxas")) || !exists(toolkit.include() / "cuda_runtime.h")) {
    return std::nullopt;
  }
  toolkit.libraries = root / (is_directory(root / "lib64") ? "lib64" : "lib");
  toolkit.version = cudartVersionIn(toolkit.include() / "cuda_runtime_api.h");
  return toolkit;
}

}  // namespace

Prefix ownPrefix() { return {ownExecutable().parent_path().parent_path()}; }

void requireOwnFile(const Path& file) {
  if (exists(file)) return;
  throw Error("'" + file.string() +
              "' is missing. Reinstall cudamem, and keep its bin and lib folders together.");
}

Path findClang() {
  const std::string setting = environmentValue("CUDAMEM_CLANG");
  std::vector<Path> candidates;
  if (setting.find('/') != std::string::npos) {
    candidates = {setting};
  } else if (!setting.empty()) {
    candidates = findOnPath(setting);
  } else {
    candidates = {kBuiltWithClang};
    for (const std::string& name : Words{std::string("clang++-") + kBuiltForLlvm, "clang++"}) {
      for (const Path& file : findOnPath(name)) candidates.push_back(file);
    }
  }
  for (const Path& file : candidates) {
    if (isExecutable(file) && !leadsBackToDriver(file)) return file;
  }
  if (setting.empty()) throw Error("no clang++ found. " + clangRemedy());
  throw Error("CUDAMEM_CLANG is '" + setting + "', which is not a real clang++. " + clangRemedy());
}

std::string requireMatchingVersion(const Path& clang) {
  const Captured answer = capture({.words = {clang, "-dumpversion"}});
  std::string version = answer.output.substr(0, answer.output.find('\n'));
  if (!answer.ending.succeeded()) {
    throw Error("'" + clang.string() + "' does not run (" + version + "). " + clangRemedy());
  }
  if (version.substr(0, version.find('.')) != kBuiltForLlvm) {
    throw Error("'" + clang.string() + "' is version " + version +
                ", but cudamem's plugin needs clang " + kBuiltForLlvm + ". " + clangRemedy());
  }
  return version;
}

std::optional<Toolkit> findToolkit(const Path& named) {
  if (!named.empty()) {
    if (auto toolkit = toolkitAt(named)) return toolkit;
    throw Error("'" + named.string() +
                "' is not a CUDA toolkit: it lacks bin/ptxas or include/cuda_runtime.h");
  }
  std::vector<Path> roots = {environmentValue("CUDA_PATH"), environmentValue("CUDA_HOME")};
  for (const Path& ptxas : findOnPath("ptxas")) {
    if (const auto toolkit = toolkitOf(ptxas)) roots.push_back(toolkit->root);
  }
  roots.insert(roots.end(),
               {ownPrefix().root / "cuda", kBuiltWithToolkit, "/usr/local/cuda", "/opt/cuda"});
  for (const Path& root : roots) {
    if (auto toolkit = toolkitAt(root)) return toolkit;
  }
  return std::nullopt;
}

std::optional<Toolkit> toolkitOf(const Path& program) {
  // Links come second: a toolkit may be made of links into folders of another layout.
  if (auto toolkit = toolkitAt(program.parent_path().parent_path())) return toolkit;
  return toolkitAt(weakly_canonical(program).parent_path().parent_path());
}

Toolkit requireToolkit(const std::optional<Toolkit>& toolkit) {
  if (!toolkit) throw Error("no CUDA toolkit found. Install CUDA 13, or set CUDA_PATH to it.");
  return *toolkit;
}

void requireMatchingVersion(const Toolkit& toolkit) {
  if (toolkit.majorVersion() == kCudaMajorVersion) return;
  const std::string found = toolkit.version == 0
                                ? "has no CUDART_VERSION in include/cuda_runtime_api.h"
                                : "is CUDA " + std::to_string(toolkit.majorVersion()) + "." +
                                      std::to_string(toolkit.minorVersion());
  throw Error("the toolkit '" + toolkit.root.string() + "' " + found + ", but cudamem needs CUDA " +
              std::to_string(kCudaMajorVersion) + ". Install that, and set CUDA_PATH to it.");
}

Toolchain findToolchain(const Path& namedToolkit) {
  const Path clang = findClang();
  return {.clang = clang,
          .clangResources = canonical(clang).parent_path().parent_path() / "lib/clang",
          .prefix = ownPrefix(),
          .toolkit = findToolkit(namedToolkit)};
}

}  // namespace cudamem::tools
