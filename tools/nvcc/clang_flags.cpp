#include "nvcc/clang_flags.h"

#include <algorithm>

#include "driver/plan.h"
#include "support/tool.h"

namespace cudamem::tools {
namespace {

// nvcc and GCC accept the code that these are about, and the last three are about GCC's own flags.
constexpr std::string_view kLenience =
    "-Wno-c++11-narrowing -Wno-register -Wno-reserved-user-defined-literal -Wno-vla-cxx-extension "
    "-Wno-missing-template-arg-list-after-template-kw -Wno-invalid-specialization -Wno-pass-failed "
    "-Wno-implicit-const-int-float-conversion -Wno-unknown-pragmas -Wno-unknown-warning-option "
    "-Wno-ignored-optimization-argument "
    "-Wno-unused-command-line-argument";

// Host compiler flags, by how they start, that clang would otherwise apply to device code too.
constexpr std::string_view kHostOnly =
    "-O -g -ffast-math -ffinite-math -funsafe-math -fassociative-math -freciprocal-math "
    "-ffp-contract -fsanitize -fno-sanitize -fstack-protector -fprofile -ftest-coverage "
    "--coverage -fcf-protection -fstack-clash";

// Clang warns of other things than the compiler that the project keeps free of warnings, and the
// linker cannot read clang's IR.
constexpr std::string_view kDropped = "-Werror -pedantic-errors -flto -fno-fat-lto -fopenmp";

bool startsWithOneOf(const std::string& word, std::string_view prefixes) {
  const Words list = split(prefixes, ' ');
  return std::any_of(list.begin(), list.end(),
                     [&](const std::string& prefix) { return word.starts_with(prefix); });
}

// nvcc pastes these items into a shell command, so one may hold several words.
Words wordsOf(const Words& items) {
  Words words;
  for (const std::string& item : items) append(words, splitQuoted(item));
  return words;
}

Words hostCompilerFlags(const NvccCommandLine& line) {
  const bool forwards =
      line.has("forward-unknown-to-host-compiler") || line.has("forward-unknown-opts");
  Words flags;
  for (const NvccArgument& argument : line.arguments()) {
    if (argument.is("Xcompiler")) append(flags, wordsOf(argument.values));
    if (!argument.isUnknown()) continue;
    if (forwards) {
      append(flags, argument.spelling);
    } else if (!line.has("forward-unknown-to-host-linker")) {
      throw Error("unknown option '" + argument.spelling.front() + "'");
    }
  }
  return flags;
}

void addHostFlags(const NvccCommandLine& line, Words& flags) {
  append(flags, {"-Xarch_host", "-O" + line.last("O", "0")});
  // The project was tested with GCC, which exploits signed overflow in fewer places than clang.
  append(flags, {"-Xarch_host", "-fwrapv"});
  if (line.has("g")) append(flags, {"-Xarch_host", "-g"});
  if (line.has("shared")) flags.emplace_back("-fPIC");
  for (const std::string& flag : hostCompilerFlags(line)) {
    if (startsWithOneOf(flag, kDropped)) continue;
    if (startsWithOneOf(flag, kHostOnly)) flags.emplace_back("-Xarch_host");
    flags.push_back(flag);
  }
}

void addLanguageFlags(const NvccCommandLine& line, Words& flags) {
  for (const std::string name : {"std", "ftemplate-depth", "ftemplate-backtrace-limit"}) {
    if (line.has(name)) flags.push_back("-" + name + "=" + line.last(name));
  }
  if (line.has("noeh")) flags.emplace_back("-fno-exceptions");
  if (line.has("Wreorder")) flags.emplace_back("-Wreorder");
}

void addMathFlags(const NvccCommandLine& line, Words& flags) {
  const bool fast = line.has("use_fast_math");
  if (fast) flags.emplace_back("-fgpu-approx-transcendentals");
  if (line.isTrue("ftz", fast)) flags.emplace_back("-fgpu-flush-denormals-to-zero");
  if (!line.isTrue("prec-div", !fast)) append(flags, {"-mllvm", "-nvptx-prec-divf32=1"});
  if (line.isTrue("prec-sqrt", !fast)) {
    // libdevice asks this, and takes the approximate root unless told otherwise.
    append(flags, {"-mllvm", "-nvvm-reflect-add=__CUDA_PREC_SQRT=1"});
  } else {
    append(flags, {"-mllvm", "-nvptx-prec-sqrtf32=0"});
  }
  if (!line.isTrue("fmad", true)) {
    append(flags, {"-Xarch_device", "-ffp-contract=off", "-Xcuda-ptxas", "--fmad=false"});
  }
}

void addDeviceFlags(const NvccCommandLine& line, Words& flags) {
  if (line.has("G") && !line.has("dopt")) {
    append(flags, {"-Xarch_device", "-O0", "-Xarch_device", "-g", "-D__CUDACC_DEBUG__"});
  } else {
    append(flags, {"-Xarch_device", "-O3"});
  }
  // Clang's older driver makes the relocatable objects that nvlink and nvcc know.
  if (!line.has("dw") && (line.has("dc") || line.has("dlink") || line.isTrue("rdc", false))) {
    append(flags, {"-fgpu-rdc", "--no-offload-new-driver", "-D__CUDACC_RDC__"});
  }
  if (line.has("extended-lambda") || line.has("expt-extended-lambda")) {
    flags.emplace_back("-D__CUDAMEM_EXTENDED_LAMBDA");
  }
  if (line.has("expt-relaxed-constexpr")) flags.emplace_back("-D__CUDACC_RELAXED_CONSTEXPR__");
  flags.emplace_back("-D_CG_CLUSTER_INTRINSICS_AVAILABLE");

  Words forPtxas = wordsOf(line.values("Xptxas"));
  if (line.has("maxrregcount")) forPtxas.push_back("--maxrregcount=" + line.last("maxrregcount"));
  if (line.has("res-usage")) forPtxas.emplace_back("-v");
  for (const std::string& word : forPtxas) append(flags, {"-Xcuda-ptxas", word});
  addMathFlags(line, flags);
}

void addStreamFlags(const NvccCommandLine& line, Language language, Words& flags) {
  const std::string stream = line.last("default-stream", "legacy");
  if (stream == "legacy" || stream == "null") return;
  if (stream != "per-thread") {
    throw Error("--default-stream takes legacy, null or per-thread, not '" + stream + "'");
  }
  flags.emplace_back("-DCUDA_API_PER_THREAD_DEFAULT_STREAM=1");
  // Clang's driver passes this flag on for HIP only.
  if (language == Language::Cuda) append(flags, {"-Xclang", "-fgpu-default-stream=per-thread"});
}

// The names in "compute_80,sm_86" or "arch=compute_80,code=[sm_86]", after any "code=".
void addArchitectures(std::string text, Words& architectures) {
  if (const size_t code = text.find("code="); code != std::string::npos) text.erase(0, code + 5);
  std::erase_if(text,
                [](char c) { return std::string_view("[]\"'\\ ").find(c) != std::string::npos; });
  for (const std::string& name : split(text, ',')) {
    if (name.starts_with("arch=")) continue;
    const bool isKeyword = name == "native" || name == "all" || name == "all-major";
    if (!isKeyword && !startsWithOneOf(name, "sm_ compute_ lto_")) {
      throw Error("unsupported GPU architecture '" + name + "'");
    }
    const std::string real = isKeyword ? name : "sm" + name.substr(name.find('_'));
    if (!contains(architectures, real)) architectures.push_back(real);
  }
}

}  // namespace

Words clangFlagsFor(const NvccCommandLine& line, Language language,
                    std::set<std::string>& warnings) {
  if (const NvccArgument* unsupported = line.find(OptionRole::Unsupported)) {
    throw Error("'" + unsupported->spelling.front() +
                "' cannot be honoured with clang. Drop it, or name the file in a "
                "--cudamem-unchecked list.");
  }
  if (contains(hostCompilerFlags(line), "-fopenmp")) {
    warnings.insert(
        "-fopenmp is ignored, because clang cannot use GCC's OpenMP library. "
        "Parallel regions in checked files run on one thread.");
  }
  Words flags = split(kLenience, ' ');
  for (const NvccArgument& argument : line.arguments()) {
    if (!argument.has(OptionRole::SameInClang)) continue;
    const std::string flag = "-" + std::string(argument.option->name);
    if (argument.option->form == OptionForm::Bare) flags.push_back(flag);
    for (const std::string& value : argument.values) append(flags, {flag, value});
  }
  if (language != Language::C) addLanguageFlags(line, flags);
  addHostFlags(line, flags);
  if (language == Language::Cuda) addDeviceFlags(line, flags);
  addStreamFlags(line, language, flags);
  return flags;
}

Words namedArchitectures(const NvccCommandLine& line) {
  Words architectures;
  if (line.has("cudamem-arch")) {
    addArchitectures(line.last("cudamem-arch"), architectures);
    return architectures;
  }
  Words names = line.values("gencode");
  append(names, line.has("code") ? line.values("code") : Words{line.last("arch")});
  for (const std::string& text : names) addArchitectures(text, architectures);
  return architectures.empty() ? Words{kDefaultArchitecture} : architectures;
}

}  // namespace cudamem::tools
