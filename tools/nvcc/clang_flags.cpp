#include "nvcc/clang_flags.h"

#include <algorithm>

#include "common/tool.h"

namespace cudamem::tools {
namespace {

// nvcc and GCC accept the code that these are about, and the last three are about GCC's own flags.
constexpr std::string_view kLenience =
    "-Wno-c++11-narrowing -Wno-register -Wno-reserved-user-defined-literal -Wno-vla-cxx-extension "
    "-Wno-missing-template-arg-list-after-template-kw -Wno-invalid-specialization -Wno-pass-failed "
    "-Wno-implicit-const-int-float-conversion -Wno-unknown-pragmas -Wno-unknown-warning-option "
    "-Wno-ignored-optimization-argument "
    "-Wno-unused-command-line-argument";

// Host compiler flags, by how they start. These change the code that is made, and under nvcc no
// such flag reaches device code.
constexpr std::string_view kHostOnly = "-f -O -g -pg --coverage";

// The exceptions decide what compiles. Clang's device compile reads the host's code too.
constexpr std::string_view kLanguageFlags =
    "-fpermissive -fexceptions -fno-exceptions -frtti -fno-rtti -fconstexpr- -ftemplate- "
    "-fcoroutines -fchar8_t -fno-char8_t -fms-extensions -fno-operator-names -fno-access-control "
    "-faligned-new -fsized-deallocation -flax-vector-conversions -fgnu-keywords -fdollars-in- "
    "-fbracket-depth -finput-charset -fexec-charset -fsyntax-only -fdiagnostics- -fmessage-length "
    "-fmax-errors -ffile-prefix-map -fmacro-prefix-map -fdebug-prefix-map";

// What -use_fast_math replaces, besides what clang's own flag does.
constexpr std::string_view kFastFunctions = "expf exp10f log10f powf tanf tanhf";

// Clang warns of other things than the compiler that the project keeps free of warnings, and the
// linker cannot read clang's IR.
constexpr std::string_view kDropped = "-Werror -pedantic-errors -flto -fno-fat-lto";

bool startsWithOneOf(const std::string& word, std::string_view prefixes) {
  const Words list = split(prefixes, ' ');
  return std::any_of(list.begin(), list.end(),
                     [&](const std::string& prefix) { return word.starts_with(prefix); });
}

Words hostCompilerFlags(const NvccCommandLine& line) {
  const bool forwards =
      line.has("forward-unknown-to-host-compiler") || line.has("forward-unknown-opts");
  Words flags;
  for (const NvccArgument& argument : line.arguments()) {
    if (argument.is("Xcompiler")) append(flags, argument.values);
    if (!argument.isUnknown()) continue;
    if (forwards) {
      append(flags, argument.spelling);
    } else if (!line.has("forward-unknown-to-host-linker")) {
      throw Error("unknown option '" + argument.spelling.front() + "'");
    }
  }
  return flags;
}

// In nvcc's order, so that the same flag wins.
void addHostFlags(const NvccCommandLine& line, Words& flags) {
  // The project was tested with GCC, which exploits signed overflow in fewer places than clang.
  Words host = {"-O0", "-fwrapv"};
  if (line.has("shared")) host.emplace_back("-fPIC");
  append(host, hostCompilerFlags(line));
  if (line.has("O")) host.push_back("-O" + line.last("O"));
  if (line.has("g")) host.emplace_back("-g");
  if (line.has("pg")) host.emplace_back("-pg");
  for (const std::string& flag : host) {
    if (startsWithOneOf(flag, kDropped)) continue;
    if (flag == "-fopenmp") {
      // The adapter in openmp/ turns the calls for libomp into calls for GCC's library, which the
      // project links. The macro is GCC's too, and device code sees it.
      append(flags, {"-Xarch_host", "-fopenmp=libomp", "-U_OPENMP", "-D_OPENMP=201511"});
      continue;
    }
    if (startsWithOneOf(flag, kHostOnly) && !startsWithOneOf(flag, kLanguageFlags)) {
      flags.emplace_back("-Xarch_host");
    }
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
  if (fast) {
    flags.emplace_back("-fgpu-approx-transcendentals");
    for (const std::string& name : split(kFastFunctions, ' ')) {
      flags.push_back(join({"-D__nv_", name, "=__nv_fast_", name}, ""));
    }
  }
  if (line.isTrue("ftz", fast)) flags.emplace_back("-fgpu-flush-denormals-to-zero");
  if (!line.isTrue("prec-div", !fast)) {
    // div.approx, or div.full, which is right over the whole range.
    append(flags, {"-mllvm", fast ? "-nvptx-prec-divf32=0" : "-nvptx-prec-divf32=1"});
  }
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

bool isRelocatable(const NvccCommandLine& line) {
  return !line.has("dw") && (line.has("dc") || line.has("dlink") || line.isTrue("rdc", false));
}

void addDeviceFlags(const NvccCommandLine& line, Words& flags) {
  if (line.has("G") && !line.has("dopt")) {
    append(flags, {"-Xarch_device", "-O0", "-Xarch_device", "-g", "-D__CUDACC_DEBUG__"});
  } else {
    append(flags, {"-Xarch_device", "-O3"});
    if (line.has("lineinfo") || line.has("G")) {
      append(flags, {"-Xarch_device", "-gline-directives-only"});
    }
  }
  // nvcc assumes nothing from the types of pointers, and kernels cast them freely.
  append(flags, {"-Xarch_device", "-fno-strict-aliasing"});
  // It means nothing on a GPU. The plugin carries the outcome over to the host's symbols.
  if (line.isTrue("device-entity-has-hidden-visibility", true)) {
    append(flags, {"-Xarch_device", "-fvisibility=hidden"});
  }
  // Clang's older driver makes the relocatable objects that nvlink and nvcc know.
  if (isRelocatable(line)) {
    append(flags, {"-fgpu-rdc", "--no-offload-new-driver", "-D__CUDACC_RDC__"});
  }
  if (line.has("extended-lambda") || line.has("expt-extended-lambda")) {
    flags.emplace_back("-D__CUDAMEM_EXTENDED_LAMBDA");
  }
  if (line.has("expt-relaxed-constexpr")) flags.emplace_back("-D__CUDACC_RELAXED_CONSTEXPR__");

  Words forPtxas = line.values("Xptxas");
  if (line.has("maxrregcount")) forPtxas.push_back("--maxrregcount=" + line.last("maxrregcount"));
  // Launch bounds were chosen for what nvcc makes of a callee, and clang's code may need more.
  const bool hasLimit = std::ranges::any_of(forPtxas, [](const std::string& word) {
    return word.find("maxrregcount") != std::string::npos;
  });
  if (isRelocatable(line) && !hasLimit) forPtxas.emplace_back("--device-function-maxrregcount=32");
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

}  // namespace

Words clangFlagsFor(const NvccCommandLine& line, Language language) {
  if (const NvccArgument* unsupported = line.find(OptionRole::Unsupported)) {
    throw Error("'" + unsupported->spelling.front() +
                "' cannot be honoured with clang. Drop it, or name the file in a "
                "--cudamem-unchecked list.");
  }
  Words flags = split(kLenience, ' ');
  if (language != Language::C) addLanguageFlags(line, flags);
  addHostFlags(line, flags);
  for (const NvccArgument& argument : line.arguments()) {
    if (!argument.has(OptionRole::SameInClang)) continue;
    const std::string flag = "-" + std::string(argument.option->name);
    if (argument.option->form == OptionForm::Bare) flags.push_back(flag);
    for (const std::string& value : argument.values) append(flags, {flag, value});
  }
  if (language == Language::Cuda) addDeviceFlags(line, flags);
  addStreamFlags(line, language, flags);
  return flags;
}

bool hasStaticTemplateStubs(const NvccCommandLine& line) {
  return line.isTrue("static-global-template-stub", true) && !isRelocatable(line);
}

}  // namespace cudamem::tools
