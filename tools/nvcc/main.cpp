// Takes nvcc's command line, and builds with clang and the sanitizer.

#include <iostream>

#include "common/process.h"
#include "common/tool.h"
#include "driver/compile.h"
#include "nvcc/linkable_ptx.h"
#include "nvcc/nvcc_plan.h"

namespace cudamem::tools {
namespace {

constexpr char kName[] = "cudamem-nvcc";

constexpr char kHelp[] = R"(usage: cudamem-nvcc [PATH/nvcc] [nvcc's options] FILE...

Builds as nvcc does, but compiles with clang and cudamem's checks. `nvcc --help` has the options.
Besides them, on the command line or in the variable CUDAMEM_NVCC_FLAGS:

  --cudamem-arch=sm_90       Build for these GPUs, or `native`, whatever the other options say.
  --cudamem-unchecked=FILE   Leave the sources that FILE lists to the real nvcc, unchecked.
                             FILE has a name or a shell pattern on each line.
)";

Words wordsIn(const char* variable) { return splitQuoted(environmentValue(variable)); }

// The variables' flags are among the words already.
Command withoutFlagVariables(const Words& words) {
  return {.words = words, .environment = {{"NVCC_PREPEND_FLAGS", ""}, {"NVCC_APPEND_FLAGS", ""}}};
}

Words askNvccForArchitectures(const Toolkit& toolkit, const std::string& keyword) {
  constexpr std::string_view kMacro = "-D__CUDA_ARCH_LIST__=";
  const Words question = {toolkit.program("nvcc"), "-dryrun", "-arch=" + keyword, "-c", "a.cu"};
  const std::string answer = capture(withoutFlagVariables(question)).output;
  const size_t found = answer.find(kMacro);
  if (found == std::string::npos)
    throw Error("nvcc cannot resolve -arch=" + keyword + ": " + answer);
  const size_t start = found + kMacro.size();
  Words gpus;
  for (const std::string& number :
       split(answer.substr(start, answer.find(' ', start) - start), ',')) {
    gpus.push_back("sm_" + number.substr(0, number.size() - 1));  // 900 is sm_90.
  }
  return gpus;
}

Path askGccForHeaders() {
  const std::string answer = capture({.words = {"gcc", "-print-file-name=include"}}).output;
  return answer.substr(0, answer.find('\n'));
}

Ending runStep(const Step& step) {
  if (step.checkedSource.empty()) return run(withoutFlagVariables(step.words));
  Invocation invocation = parseArguments(step.words);
  invocation.standsInForNvcc = true;
  invocation.hasStaticTemplateStubs = step.hasStaticTemplateStubs;
  const Ending ending = runCheckedBuild(invocation);
  if (!ending.succeeded() && ending.signal == 0) {
    std::cerr
        << kName << ": clang could not compile '" << step.checkedSource
        << "'. If nvcc can, build with nvcc -lineinfo and run the program under `cudamem run`. To "
           "leave only this file to nvcc, name it in a file and add --cudamem-unchecked=FILE, here "
           "or in CUDAMEM_NVCC_FLAGS; `cudamem run` then checks its kernels too.\n";
  }
  if (ending.succeeded() && std::filesystem::is_regular_file(step.ptxForUser)) {
    writeText(step.ptxForUser, limitDeviceFunctions(readText(step.ptxForUser)));
  }
  return ending;
}

Ending build(const NvccCommandLine& line, const Toolkit& toolkit) {
  const ScratchFolder scratch;
  NvccSurroundings surroundings{.prefix = ownPrefix(),
                                .toolkit = toolkit,
                                .clang = findClang(),
                                .gccHeaders = askGccForHeaders(),
                                .scratch = scratch.path(),
                                .workingFolder = std::filesystem::current_path(),
                                .resolveArchitectures = [&](auto& keyword) {
                                  return askNvccForArchitectures(toolkit, keyword);
                                }};
  for (const std::string& list : line.values("cudamem-unchecked")) {
    append(surroundings.uncheckedPatterns, parseUncheckedList(readUtf8Text(list)));
  }

  const NvccPlan plan = planNvcc(line, surroundings);
  for (const std::string& text : plan.warnings) std::cerr << kName << ": warning: " << text << '\n';
  for (const Step& step : plan.steps) {
    // The real nvcc has -v and -dryrun among its words, and acts on them itself.
    const bool isNvcc = step.words.front() == toolkit.program("nvcc");
    if (!isNvcc && (line.has("v") || line.has("dryrun"))) {
      std::cerr << "#$ " << (step.checkedSource.empty() ? "" : "clang++ -fsanitize-cudamem ")
                << joinQuoted(step.words) << '\n';
      if (line.has("dryrun")) continue;
    }
    if (const Ending ending = runStep(step); !ending.succeeded()) return ending;
  }
  return {};
}

int drive(const Words& arguments) {
  // As a compiler launcher, we get the real nvcc first.
  const bool isLauncher = !arguments.empty() && Path(arguments.front()).filename() == "nvcc";
  Words words = wordsIn("CUDAMEM_NVCC_FLAGS");
  append(words, wordsIn("NVCC_PREPEND_FLAGS"));
  words.insert(words.end(), arguments.begin() + (isLauncher ? 1 : 0), arguments.end());
  append(words, wordsIn("NVCC_APPEND_FLAGS"));
  const NvccCommandLine line(words);
  if (line.has("h")) {
    std::cout << kHelp;
    return 0;
  }

  const std::optional<Toolkit> launched = isLauncher ? toolkitOf(arguments.front()) : std::nullopt;
  const Ending ending = build(line, requireToolkit(launched ? launched : findToolkit({})));
  // After nvcc's own text, which build systems read.
  if (line.has("V")) std::cout << "cudamem " << version() << '\n';
  return endLike(ending);
}

}  // namespace
}  // namespace cudamem::tools

int main(int argc, char** argv) {
  return cudamem::tools::runTool(cudamem::tools::kName, argc, argv, cudamem::tools::drive);
}
