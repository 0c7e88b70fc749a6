#include "driver/plan.h"

#include "common/tool.h"

namespace cudamem::tools {
namespace {

// Flags that the user's own may override.
Words leadingFlags(const Invocation& invocation, const Toolchain& toolchain) {
  Words flags;
  if (toolchain.toolkit) {
    flags = {"--cuda-path=" + toolchain.toolkit->root.string(), "-Wno-unknown-cuda-version"};
  }
  if (invocation.compilesCuda) {
    // Our fatbinary is there.
    append(flags, {"--cuda-include-ptx=all", "-B", toolchain.prefix.standInToolkit() / "bin"});
    // Reports have tables of their own, and with its lines a cubin holds a second copy of its PTX.
    if (invocation.deviceDebugInfo == DebugInfo::None) {
      append(flags, {"-Xcuda-ptxas", "--suppress-debug-info"});
    }
    if (invocation.architectures.empty()) {
      flags.push_back(std::string("--offload-arch=") + kDefaultArchitecture);
    }
    // Clang 22 knows these GPUs of CUDA 13, but not that their PTX version is available.
    for (const char* name : {"sm_88", "sm_110", "sm_110a"}) {
      if (contains(invocation.architectures, name)) flags.emplace_back("--cuda-feature=+ptx90");
    }
  }
  if (invocation.links) {
    append(flags, {"-Xlinker", "--push-state", "-Xlinker", "--no-as-needed", "-Xlinker",
                   toolchain.prefix.runtime(), "-Xlinker", "--pop-state"});
    // LD_LIBRARY_PATH overrides a RUNPATH, so the program can move to another machine.
    append(flags, {"-Xlinker", "--enable-new-dtags"});
    if (invocation.hostDebugInfo == DebugInfo::None) {
      append(flags, {"-Xlinker", "--compress-debug-sections=zlib"});
    }
  }
  return flags;
}

Words compileFlags(const Invocation& invocation, const Toolchain& toolchain) {
  Words flags = {"-fpass-plugin=" + toolchain.prefix.plugin().string(), "-D__SANITIZE_CUDAMEM__",
                 "-fno-discard-value-names", "-gcolumn-info"};
  if (invocation.hostDebugInfo != DebugInfo::Full) {
    append(flags, {"-Xarch_host", "-gline-tables-only"});
  }
  // Line tables would put ptxas in debug mode; directives alone do not change its code.
  if (invocation.compilesCuda && invocation.deviceDebugInfo != DebugInfo::Full) {
    append(flags, {"-Xarch_device", "-gline-directives-only"});
  }
  if (invocation.compilesCuda) {
    // Clang then says where each variable's scope ends even without optimisation.
    append(flags, {"-Xclang", "-fsanitize-address-use-after-scope"});
    append(flags, {"-include", toolchain.prefix.nvccFiles() / "clusters.h"});
    append(flags, {"-Xarch_device", "-fno-verbose-asm"});
  }
  // Searched last, because the prefix may be /usr.
  append(flags, {"-idirafter", toolchain.prefix.include()});
  if (toolchain.toolkit) {
    append(flags, {"-isystem", toolchain.toolkit->include() / "cccl", "-idirafter",
                   toolchain.toolkit->include()});
  }
  return flags;
}

Words linkFlags(const Invocation& invocation, const Toolchain& toolchain) {
  Words flags = {"-Xlinker", "-rpath", "-Xlinker", toolchain.prefix.runtime().parent_path()};
  if (!toolchain.toolkit) return flags;
  const Path& libraries = toolchain.toolkit->libraries;
  // Without --offload-link, objects built with -fgpu-rdc link silently with no device code.
  append(flags, {"--offload-link", "-L" + libraries.string(), "-L" + (libraries / "stubs").string(),
                 "-Xlinker", "-rpath", "-Xlinker", libraries});
  // Clang hands the flags for ptxas on to the device link, which has no use for them.
  append(flags, {"-Xlinker", "--device-compiler=-Qunused-arguments"});
  // The device link looks for nothing but fatbinary in this toolkit.
  append(flags, {"-Xlinker", "--cuda-path=" + toolchain.prefix.standInToolkit().string()});
  if (!invocation.namesCudart) {
    append(flags, {"-Wl,--push-state,--as-needed", "-lcudart", "-Wl,--pop-state"});
  }
  return flags;
}

Words systemFolders(const Invocation& invocation, const Toolchain& toolchain) {
  Words folders = {"/usr/include", "/usr/local/include", "/usr/lib/gcc", toolchain.clangResources,
                   toolchain.prefix.include()};
  if (toolchain.toolkit) folders.push_back(toolchain.toolkit->include());
  append(folders, invocation.systemFolders);
  return folders;
}

// Not every flag applies to every step, and that must not trip the user's -Werror.
void appendQuietly(Words& words, const Words& flags) {
  words.emplace_back("--start-no-unused-arguments");
  append(words, flags);
  words.emplace_back("--end-no-unused-arguments");
}

}  // namespace

Command planCheckedBuild(const Invocation& invocation, const Toolchain& toolchain,
                         const Path& ptxasOptions) {
  if (invocation.links && invocation.linksStatically) {
    throw Error(
        "-static cannot be used with -fsanitize-cudamem, whose runtime is a shared library");
  }
  Command command{.words = {toolchain.clang}};
  appendQuietly(command.words, leadingFlags(invocation, toolchain));
  append(command.words, invocation.words);
  if (invocation.compiles) {
    appendQuietly(command.words, compileFlags(invocation, toolchain));
    command.environment["CUDAMEM_SYSTEM_DIRS"] = join(systemFolders(invocation, toolchain), "\n");
  }
  if (invocation.compilesCuda) {
    command.environment["CUDAMEM_PTXAS"] = requireToolkit(toolchain.toolkit).program("ptxas");
    if (!invocation.relocatableDeviceCode) command.environment["CUDAMEM_WHOLE_PROGRAM"] = "1";
    command.environment["CUDAMEM_MAX_REGISTERS"] = invocation.registerLimit;
    command.environment["CUDAMEM_MAX_FUNCTION_REGISTERS"] = invocation.functionRegisterLimit;
    // The plugin decides on copies of functions. With wgmma, ptxas must make them.
    if (!invocation.relocatableDeviceCode && !contains(invocation.architectures, "sm_90a")) {
      // ptxas takes a list of files, in which nothing can stand for a quotation mark.
      const std::string file = ptxasOptions;
      appendQuietly(command.words, {"-Xcuda-ptxas", file.find('"') == std::string::npos
                                                        ? "--options-file=\"" + file + '"'
                                                        : "--cloning=no"});
      command.environment["CUDAMEM_PTXAS_OPTIONS"] = ptxasOptions;
    }
    if (invocation.standsInForNvcc) command.environment["CUDAMEM_AS_NVCC"] = "1";
    if (invocation.hasStaticTemplateStubs) command.environment["CUDAMEM_STATIC_STUBS"] = "1";
  }
  if (invocation.links) appendQuietly(command.words, linkFlags(invocation, toolchain));
  if (toolchain.toolkit)
    command.environment["CUDAMEM_FATBINARY"] = toolchain.toolkit->program("fatbinary");
  return command;
}

}  // namespace cudamem::tools
