// cudamem doctor: says what is installed, and how to mend what is not.

#include <dlfcn.h>

#include <array>
#include <iostream>

#include "common/process.h"
#include "common/tool.h"
#include "cudamem/commands.h"
#include "cudamem/merged_findings.h"
#include "driver/toolchain.h"
#include "support/options.h"
#include "support/text.h"

namespace cudamem::tools {
namespace {

constexpr int kCudaMajor = 13;

constexpr char kTrialProgram[] = R"(__global__ void fill(int* p) { p[threadIdx.x] = 1; }
int main() {
  int* p = nullptr;
  cudaMalloc(&p, 4 * sizeof(int));
  fill<<<1, 5>>>(p);
  return cudaDeviceSynchronize();
}
)";

// Each of these returns what it found, or throws the problem with its remedy.

std::string ownFiles() {
  const Prefix prefix = ownPrefix();
  for (const Path& file : {prefix.plugin(), prefix.runtime(), prefix.include() / "cudamem.h",
                           prefix.nvccFiles() / "entry_points.inc"}) {
    requireOwnFile(file);
  }
  return std::string(version()) + " in " + prefix.root.string();
}

std::string clang() {
  const Path file = findClang();
  const std::string found = requireMatchingVersion(file);
  if (!isExecutable(canonical(file).parent_path() / "clang-linker-wrapper")) {
    throw Error("clang " + found + " lacks clang-linker-wrapper. Install its clang-tools package.");
  }
  return found + " at " + file.string();
}

std::string toolkit() {
  const Toolkit found = requireToolkit(findToolkit({}));
  const std::string text = capture({.words = {found.program("ptxas"), "--version"}}).output;
  if (text.find("release " + std::to_string(kCudaMajor) + ".") == std::string::npos) {
    throw Error(found.root.string() + " is not CUDA 13. Install that, and set CUDA_PATH to it.");
  }
  const size_t start = text.find("release ");
  return text.substr(start, text.find(',', start) - start) + " in " + found.root.string();
}

template <class... Arguments>
int callDriver(const char* name, Arguments... arguments) {
  static void* const kLibrary = dlopen("libcuda.so.1", RTLD_NOW);
  void* function = kLibrary != nullptr ? dlsym(kLibrary, name) : nullptr;
  if (function == nullptr)
    throw Error("no NVIDIA driver. To use a GPU, install version 580 or later.");
  return reinterpret_cast<int (*)(Arguments...)>(function)(arguments...);
}

std::string driver() {
  int number = 0;
  callDriver("cuDriverGetVersion", &number);
  const std::string found =
      "supports CUDA " + std::to_string(number / 1000) + "." + std::to_string(number % 1000 / 10);
  if (number / 1000 < kCudaMajor) throw Error(found + " only. Install version 580 or later.");
  return found;
}

std::string gpus() {
  int count = 0;
  if (const int code = callDriver("cuInit", 0); code != 0) {
    throw Error("none usable (CUDA error " + std::to_string(code) +
                "). See nvidia-smi, and CUDA_VISIBLE_DEVICES.");
  }
  callDriver("cuDeviceGetCount", &count);
  Words names;
  for (int device = 0; device < count; ++device) {
    std::array<char, 256> name{};
    callDriver("cuDeviceGetName", name.data(), static_cast<int>(name.size()), device);
    names.emplace_back(name.data());
  }
  return join(names, ", ");
}

std::string cpuBackend() {
  const Path file = ownPrefix().cpuBackend();
  requireOwnFile(file);
  if (dlopen(file.c_str(), RTLD_LAZY) == nullptr) {
    throw Error(std::string(dlerror()) + ". To run without a GPU, install LLVM 22's libraries.");
  }
  return file;
}

std::string options() {
  const std::string text = environmentValue("CUDAMEM_OPTIONS");
  core::parseOptions(text);
  return text.empty() ? "CUDAMEM_OPTIONS is not set" : text;
}

std::string trial() {
  const ScratchFolder scratch;
  const Path source = scratch.path() / "trial.cu";
  const Path program = scratch.path() / "trial";
  const Path log = scratch.path() / "trial.jsonl";
  writeText(source, kTrialProgram);
  const Path compiler = ownPrefix().root / "bin/cudamem-clang++";
  const Captured built =
      capture({.words = {compiler, "-fsanitize-cudamem", source, "-o", program}});
  if (!built.ending.succeeded()) throw Error("a small program does not build:\n" + built.output);

  const Captured ran =
      capture({.words = {program},
               .environment = {{"CUDAMEM_OPTIONS", core::formatOption("json", log.string())}}});
  MergedFindings merged;
  merged.addLog(log);
  const std::vector<core::Finding> findings = merged.takeFindings();
  if (findings.size() != 1 || findings.front().kind != core::Kind::OutOfBounds) {
    throw Error("a small program's bug was not found:\n" + ran.output);
  }
  return "built a program with a bug, and found the bug";
}

struct Check {
  std::string_view title;
  std::string (*examine)();
  bool isRequired;
};

// Either a GPU or the CPU backend will do, and the trial shows whether one of them works.
constexpr Check kChecks[] = {
    {"cudamem", ownFiles, true}, {"clang", clang, true}, {"toolkit", toolkit, true},
    {"driver", driver, false},   {"GPU", gpus, false},   {"CPU backend", cpuBackend, false},
    {"options", options, true},  {"trial", trial, true},
};

}  // namespace

int doctorCommand(const Words& words) {
  if (!words.empty()) throw Error("doctor takes no arguments");
  constexpr size_t kTitleWidth = 13;
  int status = 0;
  for (const Check& check : kChecks) {
    std::string verdict = "ok       ";
    std::string text;
    try {
      text = check.examine();
    } catch (const std::runtime_error& error) {
      verdict = check.isRequired ? "PROBLEM  " : "absent   ";
      text = core::trimmed(error.what());
      if (check.isRequired) status = 1;
    }
    std::cout << verdict << check.title << std::string(kTitleWidth - check.title.size(), ' ')
              << core::printableLines(text, "    ") << '\n'
              << std::flush;
  }
  return status;
}

}  // namespace cudamem::tools
