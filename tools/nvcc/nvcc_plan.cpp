#include "nvcc/nvcc_plan.h"

#include <fnmatch.h>

#include <algorithm>
#include <functional>
#include <optional>

#include "common/tool.h"
#include "nvcc/clang_flags.h"

namespace cudamem::tools {
namespace {

using enum OptionRole;

// CMake learns from these which compiler it has, and must find nvcc.
bool isCMakeProbe(const Path& source) {
  return source.filename() == "CMakeCUDACompilerId.cu" ||
         source.filename() == "CMakeCUDACompilerABI.cu";
}

// A pattern may match the whole path, or its end from any folder on.
bool matchesPath(const std::string& pattern, const Path& file) {
  const std::string normal = Path(pattern).lexically_normal();
  return fnmatch(normal.c_str(), file.c_str(), 0) == 0 ||
         fnmatch(("*/" + normal).c_str(), file.c_str(), 0) == 0;
}

std::string cStringLiteral(const std::string& text) {
  std::string literal = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\') literal += '\\';
    literal += c == '\n' ? "\\n" : std::string(1, c);
  }
  return literal + '"';
}

class Planner {
 public:
  Planner(const NvccCommandLine& line, const NvccSurroundings& surroundings)
      : line_(line), around_(surroundings), mode_(line.find(Mode)) {}

  NvccPlan plan() {
    Words sources;
    for (const NvccArgument& argument : line_.arguments()) {
      if (isSource(argument)) sources.push_back(argument.spelling.front());
    }
    const bool hasChecked =
        line_.find(MakesNoCode) == nullptr &&
        std::count_if(sources.begin(), sources.end(), [&](auto& file) { return admit(file); }) > 0;
    if (!hasChecked) {
      addCommand(nvccCommand({}, asWritten));
    } else if (mode_ != nullptr) {
      planCompile(sources);
    } else {
      planLink();
    }
    return plan_;
  }

 private:
  using InputMapper = std::function<Words(const NvccArgument&)>;

  static Words asWritten(const NvccArgument& input) { return input.spelling; }

  std::optional<Language> languageOf(const Path& file) const {
    const std::string extension = file.extension();
    if (const std::string forced = line_.last("x"); !forced.empty()) {
      if (forced == "cu") return Language::Cuda;
      if (forced == "c++") return Language::Cxx;
      if (forced == "c") return Language::C;
      throw Error("-x takes c, c++ or cu, not '" + forced + "'");
    }
    if (extension == ".cu") return Language::Cuda;
    if (contains({".cc", ".cpp", ".cxx"}, extension)) return Language::Cxx;
    return extension == ".c" ? std::optional(Language::C) : std::nullopt;
  }

  bool isSource(const NvccArgument& argument) const {
    return argument.isInput() && languageOf(argument.spelling.front()).has_value();
  }

  // Whether the source is to be checked. One that the user has excluded gets a warning.
  bool admit(const std::string& source) {
    if (isCMakeProbe(source)) return false;
    const Path file = (around_.workingFolder / source).lexically_normal();
    for (const std::string& pattern : around_.uncheckedPatterns) {
      if (!matchesPath(pattern, file)) continue;
      plan_.warnings.insert("'" + source + "' is left to nvcc, and will not be checked");
      return false;
    }
    return true;
  }

  void planCompile(const Words& sources) {
    const auto& arguments = line_.arguments();
    const auto inputs = std::count_if(arguments.begin(), arguments.end(),
                                      [](const NvccArgument& each) { return each.isInput(); });
    if (inputs > 1 && line_.has("o")) throw Error("-o needs a single input file unless linking");
    for (const NvccArgument& input : arguments) {
      if (!input.isInput()) continue;
      const std::string& file = input.spelling.front();
      if (!contains(sources, file) || !admit(file)) {
        addCommand(
            nvccCommand({}, [&](auto& each) { return &each == &input ? Words{file} : Words{}; }));
      } else if (mode_->is("ptx") || mode_->is("cubin") || mode_->is("fatbin")) {
        addDeviceImage(file, outputFor(file, mode_->option->name));
      } else {
        addCheckedObject(file, outputFor(file, "o"));
      }
    }
  }

  // Every source becomes an object first, since -x would apply to the objects too.
  void planLink() {
    addCommand(nvccCommand({SourceLanguage, Dependencies}, [&](const NvccArgument& input) -> Words {
      const std::string& file = input.spelling.front();
      if (!isSource(input)) return {file};
      const Path object = scratchFile(Path(file).stem().string() + ".o");
      if (admit(file)) {
        addCheckedObject(file, object);
      } else {
        Words words = nvccCommand({LinkMode, Output, OutputFolder}, [](auto&) { return Words{}; });
        append(words, {line_.has("dlink") ? "-dc" : "-c", file, "-o", object});
        addCommand(words);
      }
      return {object};
    }));
  }

  // The object also gets the loader, and the OpenMP adapter if it uses that, so that whatever links
  // it needs to know nothing of cudamem.
  void addCheckedObject(const std::string& source, const Path& output) {
    const Path bare = scratchFile("bare.o");
    Words flags = {"-c", "-fno-addrsig"};
    // Names static device variables apart, and unlike clang's default is the same in each build.
    const size_t id = std::hash<std::string>{}((around_.workingFolder / source).string() + '\n' +
                                               line_.last("o"));
    flags.push_back("-cuid=" + std::to_string(id));
    append(flags, dependencyFlags(mode_ != nullptr ? output : Path(line_.last("o", "a.out"))));
    addChecked(source, targets(), flags, bare);
    addCommand({around_.clang, "-r", "-nostdlib", "-O2", "-fPIC",
                "-DCUDAMEM_RUNTIME_PATH=" + cStringLiteral(around_.prefix.runtime()), bare, "-x",
                "c", around_.prefix.nvccFiles() / "loader.c", "-x", "none",
                around_.prefix.nvccFiles() / "libopenmp.a", "-o", output});
  }

  void addDeviceImage(const std::string& source, const Path& output) {
    if (languageOf(source) != Language::Cuda) {
      throw Error(mode_->spelling.front() + " needs CUDA source, not '" + source + "'");
    }
    const auto compile = [&](const GpuTarget& target, std::string_view kind, const Path& file) {
      Words flags = dependencyFlags(output);
      append(flags, {"--cuda-device-only", kind == "ptx" ? "-S" : "-c"});
      addChecked(source, {target}, flags, file);
    };
    const std::vector<GpuTarget>& gpus = targets();
    if (!mode_->is("fatbin")) {
      if (gpus.size() > 1)
        throw Error(mode_->spelling.front() + " needs a single GPU architecture");
      compile(gpus.front(), mode_->option->name, output);
      if (mode_->is("ptx")) plan_.steps.back().ptxForUser = output;
      return;
    }
    Words pack = {around_.toolkit.program("fatbinary"), "-64", "--create=" + output.string()};
    for (const GpuTarget& target : gpus) {
      for (const char* kind : {"elf", "ptx"}) {
        const Path file = scratchFile(kind);
        compile(target, kind, file);
        pack.push_back(
            join({"--image3=kind=", kind, ",sm=", target.gpu.substr(3), ",file=", file}, ""));
      }
    }
    addCommand(pack);
  }

  void addChecked(const std::string& source, const std::vector<GpuTarget>& gpus, const Words& flags,
                  const Path& output) {
    const auto language = languageOf(source).value_or(Language::Cuda);
    Words words = {"--cuda-path=" + around_.toolkit.root.string()};
    if (language == Language::Cuda) {
      append(words, {"-include", around_.prefix.nvccFiles() / "implicit_headers.h"});
      for (const GpuTarget& target : gpus) append(words, clangFlagsFor(target, plan_.warnings));
    } else {
      // A CUDA source gets these from implicit_headers.h.
      append(words, {"-D__CUDACC_VER_MAJOR__=" + std::to_string(around_.toolkit.majorVersion()),
                     "-D__CUDACC_VER_MINOR__=" + std::to_string(around_.toolkit.minorVersion()),
                     "-D__CUDACC_VER_BUILD__=0"});
    }
    append(words, {"-U__CUDA_ARCH_LIST__", "-D__CUDA_ARCH_LIST__=" + architectureList(targets())});
    append(words, clangFlagsFor(line_, language));
    append(words, {"-idirafter", around_.prefix.nvccFiles(),
                   "-D__CUDAMEM_GCC_OMP_HEADER=" + cStringLiteral(around_.gccHeaders / "omp.h")});
    append(words, flags);
    const char* name = language == Language::Cuda ? "cuda" : language == Language::C ? "c" : "c++";
    append(words, {"-x", name, source, "-o", output});
    plan_.steps.push_back({.words = words,
                           .checkedSource = source,
                           .hasStaticTemplateStubs = hasStaticTemplateStubs(line_)});
  }

  // Spelt out, because clang would name them after the scratch object.
  Words dependencyFlags(const Path& output) const {
    if (!line_.has("MD") && !line_.has("MMD")) return {};
    Words flags = {line_.has("MMD") ? "-MMD" : "-MD", "-MF",
                   line_.last("MF", Path(output).replace_extension(".d").string())};
    append(flags, line_.has("MT") ? Words{"-MT", line_.last("MT")} : Words{"-MQ", output});
    if (line_.has("MP")) flags.emplace_back("-MP");
    return flags;
  }

  // On demand: a keyword costs a run of nvcc, and a command for nvcc alone is its own to judge.
  const std::vector<GpuTarget>& targets() {
    if (targets_.empty()) targets_ = gpuTargets(line_, around_.resolveArchitectures);
    return targets_;
  }

  // The user's command for the real nvcc, without the options that have these roles.
  Words nvccCommand(std::set<OptionRole> leftOut, const InputMapper& mapInput) {
    leftOut.insert({Own, LinkTimeOptimisation});
    Words words = {around_.toolkit.program("nvcc")};
    if (line_.has("cudamem-arch")) {
      leftOut.insert(Architecture);
      for (const GpuTarget& target : targets()) {
        words.push_back("-gencode=arch=compute" + target.gpu.substr(2) + ",code=" + target.gpu);
      }
    }
    for (const NvccArgument& argument : line_.arguments()) {
      if (argument.option != nullptr && leftOut.contains(argument.option->role)) continue;
      Words spelling = argument.isInput() ? mapInput(argument) : argument.spelling;
      if (argument.has(Architecture)) {
        std::string& value = spelling.back();
        for (size_t at = 0; (at = value.find("lto_")) != std::string::npos;)
          value.replace(at, 3, "sm");
      }
      append(words, spelling);
    }
    append(words, {"-I", around_.prefix.include()});  // For <cudamem.h> in unchecked files.
    return words;
  }

  Path outputFor(const Path& source, std::string_view extension) const {
    if (line_.has("o")) return line_.last("o");
    return Path(line_.last("odir")) / source.filename().replace_extension(extension);
  }

  Path scratchFile(const std::string& name) {
    return around_.scratch / (std::to_string(++scratchFiles_) + "_" + name);
  }

  void addCommand(const Words& words) { plan_.steps.push_back({.words = words}); }

  const NvccCommandLine& line_;
  const NvccSurroundings& around_;
  const NvccArgument* mode_;
  NvccPlan plan_;
  std::vector<GpuTarget> targets_;
  int scratchFiles_ = 0;
};

}  // namespace

NvccPlan planNvcc(const NvccCommandLine& line, const NvccSurroundings& surroundings) {
  return Planner(line, surroundings).plan();
}

Words parseUncheckedList(std::string_view text) {
  constexpr char kSpace[] = " \t\r";
  Words patterns;
  for (std::string line : split(text, '\n')) {
    line.resize(std::min({line.size(), (' ' + line).find(" #"), line.find("\t#")}));
    const size_t start = line.find_first_not_of(kSpace);
    if (start == std::string::npos) continue;
    patterns.push_back(line.substr(start, line.find_last_not_of(kSpace) + 1 - start));
  }
  return patterns;
}

}  // namespace cudamem::tools
