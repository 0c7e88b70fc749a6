// Finds the real clang, the CUDA toolkit and our own files.
// Whatever is missing or unfit throws Error with the remedy.
#pragma once

#include <optional>
#include <string>

#include "common/files.h"

namespace cudamem::tools {

// Our files, in a build folder or an installed prefix.
struct Prefix {
  Path root;

  Path plugin() const { return root / "lib/cudamem/pass.so"; }
  Path runtime() const { return root / "lib/libcudamem.so"; }
  Path cpuBackend() const { return root / "lib/libcudamem_cpu.so"; }
  Path rewriter() const { return root / "libexec/cudamem/rewriter"; }
  Path driverStandIn() const { return root / "lib/cudamem/driver/libcuda.so.1"; }
  Path pythonStartup() const { return root / "lib/cudamem/python"; }
  Path include() const { return root / "include"; }
  Path standInToolkit() const { return root / "lib/cudamem/stand-ins"; }
  Path nvccFiles() const { return root / "lib/cudamem/nvcc"; }
};

struct Toolkit {
  Path root;
  Path libraries;
  int version = 0;  // CUDART_VERSION, such as 13010. Zero if the headers do not say.

  int majorVersion() const { return version / 1000; }
  int minorVersion() const { return version % 1000 / 10; }
  Path include() const { return root / "include"; }
  Path program(const char* name) const { return root / "bin" / name; }
};

struct Toolchain {
  Path clang;
  Path clangResources;
  Prefix prefix;
  std::optional<Toolkit> toolkit;
};

// The prefix that holds the running program.
Prefix ownPrefix();
void requireOwnFile(const Path& file);

// CUDAMEM_CLANG, or the clang that the plugin was built with, or one on PATH. Never this driver.
Path findClang();

// Returns the version of `clang` if it can load the plugin.
std::string requireMatchingVersion(const Path& clang);

// `named` unless it is empty; else the first toolkit of CUDA_PATH, CUDA_HOME, the ptxas on PATH,
// the prefix's own, the one that cudamem was built with, and the usual places.
std::optional<Toolkit> findToolkit(const Path& named);
Toolkit requireToolkit(const std::optional<Toolkit>& toolkit);

// CUDA changes the signatures of functions between major versions, and the runtime knows one set.
void requireMatchingVersion(const Toolkit& toolkit);

// The toolkit that has `program` in its bin folder.
std::optional<Toolkit> toolkitOf(const Path& program);

Toolchain findToolchain(const Path& namedToolkit);

}  // namespace cudamem::tools
