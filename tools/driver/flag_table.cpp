#include "driver/flag_table.h"

namespace cudamem::tools {
namespace {

using enum FlagForm;
using enum FlagRole;

constexpr ClangFlag kFlags[] = {
    {"-fsanitize-cudamem", Bare, Enable},
    {"-fno-sanitize-cudamem", Bare, Disable},
    {"-c", Bare, StopsBeforeLink},
    {"-S", Bare, StopsBeforeLink},
    {"-E", Bare, StopsBeforeLink},
    {"-M", Bare, StopsBeforeLink},
    {"-MM", Bare, StopsBeforeLink},
    {"-fsyntax-only", Bare, StopsBeforeLink},
    {"--analyze", Bare, StopsBeforeLink},
    {"--assemble", Bare, StopsBeforeLink},
    {"--compile", Bare, StopsBeforeLink},
    {"--precompile", Bare, StopsBeforeLink},
    {"--preprocess", Bare, StopsBeforeLink},
    {"--cuda-device-only", Bare, StopsBeforeLink},
    {"--offload-device-only", Bare, StopsBeforeLink},
    {"-r", Bare, StopsBeforeLink},
    {"-static", Bare, StaticLink},
    {"--static", Bare, StaticLink},
    {"-static-pie", Bare, StaticLink},
    {"-l", JoinedOrSeparate, LinkerInput},
    {"-Wl,", Joined, LinkerInput},
    {"-Xlinker", Separate, LinkerInput},
    {"-x", JoinedOrSeparate, Language},
    {"--language=", Joined, Language},
    {"--language", Separate, Language},
    {"--cuda-gpu-arch=", Joined, Architecture},
    {"--offload-arch=", Joined, Architecture},
    {"--cuda-path=", Joined, Toolkit},
    {"-fgpu-rdc", Bare, Relocatable},
    {"-fcuda-rdc", Bare, Relocatable},
    {"-fno-gpu-rdc", Bare, NotRelocatable},
    {"-fno-cuda-rdc", Bare, NotRelocatable},
    {"-isystem", JoinedOrSeparate, SystemFolder},
    {"-cxx-isystem", JoinedOrSeparate, SystemFolder},
    {"-idirafter", JoinedOrSeparate, SystemFolder},
    {"-isystem-after", JoinedOrSeparate, SystemFolder},
    {"-g", Bare, FullDebugInfo},
    {"-g2", Bare, FullDebugInfo},
    {"-g3", Bare, FullDebugInfo},
    {"-ggdb", Bare, FullDebugInfo},
    {"-ggdb2", Bare, FullDebugInfo},
    {"-ggdb3", Bare, FullDebugInfo},
    {"-glldb", Bare, FullDebugInfo},
    {"-gfull", Bare, FullDebugInfo},
    {"-gdwarf-", Joined, FullDebugInfo},
    {"-gdwarf", Bare, FullDebugInfo},
    {"-g0", Bare, NoDebugInfo},
    {"-g1", Bare, LineInfo},
    {"-ggdb0", Bare, NoDebugInfo},
    {"-ggdb1", Bare, LineInfo},
    {"-gmlt", Bare, LineInfo},
    {"-gline-tables-only", Bare, LineInfo},
    {"-gline-directives-only", Bare, LineInfo},
    {"-Xarch_host", Separate, ForHost},
    {"-Xarch_device", Separate, ForDevice},
    {"-Xcuda-ptxas", Separate, ForPtxas},
    {"-o", Separate},
    {"-B", Separate},
    {"-D", Separate},
    {"-I", Separate},
    {"-L", Separate},
    {"-T", Separate},
    {"-U", Separate},
    {"-e", Separate},
    {"-u", Separate},
    {"-z", Separate},
    {"-MF", Separate},
    {"-MJ", Separate},
    {"-MQ", Separate},
    {"-MT", Separate},
    {"-Xassembler", Separate},
    {"-Xclang", Separate},
    {"-Xcuda-fatbinary", Separate},
    {"-Xoffload-linker", Separate},
    {"-Xpreprocessor", Separate},
    {"-imacros", Separate},
    {"-include", Separate},
    {"-include-pch", Separate},
    {"-iprefix", Separate},
    {"-iquote", Separate},
    {"-isysroot", Separate},
    {"-ivfsoverlay", Separate},
    {"-iwithprefix", Separate},
    {"-mllvm", Separate},
    {"-resource-dir", Separate},
    {"-rpath", Separate},
    {"-target", Separate},
    {"-working-directory", Separate},
    {"--config", Separate},
    {"--output", Separate},
    {"--param", Separate},
    {"--serialize-diagnostics", Separate},
    {"--sysroot", Separate},
};

bool fits(const ClangFlag& flag, std::string_view word) {
  const bool mayBeJoined = flag.form == Joined || flag.form == JoinedOrSeparate;
  return mayBeJoined ? word.starts_with(flag.name) : word == flag.name;
}

}  // namespace

const ClangFlag* findClangFlag(std::string_view word) {
  const ClangFlag* best = nullptr;
  for (const ClangFlag& flag : kFlags) {
    if (fits(flag, word) && (best == nullptr || flag.name.size() > best->name.size())) best = &flag;
  }
  return best;
}

}  // namespace cudamem::tools
