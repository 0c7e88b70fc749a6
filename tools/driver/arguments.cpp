#include "driver/arguments.h"

#include <utility>

#include "common/files.h"
#include "common/tool.h"
#include "driver/flag_table.h"

namespace cudamem::tools {
namespace {

constexpr int kMaxResponseFileDepth = 32;

void expandInto(Words& expanded, const Words& words, int depth) {
  for (const std::string& word : words) {
    std::error_code ignored;
    if (!word.starts_with('@') || !std::filesystem::exists(word.substr(1), ignored)) {
      expanded.push_back(word);
      continue;
    }
    if (depth == kMaxResponseFileDepth) throw Error("response file '" + word + "' includes itself");
    expandInto(expanded, splitQuoted(readText(word.substr(1))), depth + 1);
  }
}

enum class InputKind { Cuda, OtherSource, Header, ForLinker };

InputKind kindOfLanguage(std::string_view language) {
  if (language.starts_with("cuda") || language == "cu") return InputKind::Cuda;
  return language.ends_with("-header") ? InputKind::Header : InputKind::OtherSource;
}

InputKind kindOfFile(const Path& file) {
  const auto isOneOf = [&](std::string_view extensions) {
    return contains(split(extensions, ' '), file.extension().string());
  };
  if (isOneOf(".cu .cui")) return InputKind::Cuda;
  if (isOneOf(".c .cc .cp .cpp .cxx .c++ .C .CC .CPP .CXX .cppm .i .ii .ll .bc .S")) {
    return InputKind::OtherSource;
  }
  return isOneOf(".h .hh .hpp .hxx .H") ? InputKind::Header : InputKind::ForLinker;
}

class Parser {
 public:
  Invocation parse(const Words& words) {
    for (auto word = words.begin(); word != words.end(); ++word) {
      if (*word == "--") {
        // The marker cannot stay, since the plan adds flags at the end.
        for (++word; word != words.end(); ++word) {
          addInput(word->size() > 1 && word->starts_with('-') ? "./" + *word : *word);
        }
        break;
      }
      if (!word->starts_with('-') || *word == "-") {
        if (!word->empty()) addInput(*word);
        continue;
      }
      const ClangFlag* flag = findClangFlag(*word);
      if (flag != nullptr && (flag->role == FlagRole::Enable || flag->role == FlagRole::Disable)) {
        result_.hasOwnFlag = true;
        result_.sanitize = flag->role == FlagRole::Enable;
        continue;
      }
      result_.words.push_back(*word);
      if (flag == nullptr) continue;
      std::string value = word->substr(flag->name.size());
      if (value.empty() &&
          (flag->form == FlagForm::Separate || flag->form == FlagForm::JoinedOrSeparate)) {
        if (word + 1 == words.end()) throw Error("argument to '" + *word + "' is missing");
        value = *++word;
        result_.words.push_back(value);
      }
      apply(flag->role, value);
    }
    result_.links = hasLinkerInput_ && !stopsBeforeLink_;
    return result_;
  }

 private:
  void addInput(const std::string& file) {
    result_.words.push_back(file);
    const InputKind kind = language_ == "none" ? kindOfFile(file) : kindOfLanguage(language_);
    if (kind != InputKind::ForLinker) result_.compiles = true;
    if (kind == InputKind::Cuda) result_.compilesCuda = true;
    if (kind != InputKind::Header) hasLinkerInput_ = true;
    if (Path(file).filename().string().starts_with("libcudart")) result_.namesCudart = true;
  }

  void apply(FlagRole role, const std::string& value) {
    switch (role) {
      case FlagRole::StopsBeforeLink:
        stopsBeforeLink_ = true;
        break;
      case FlagRole::StaticLink:
        result_.linksStatically = true;
        break;
      case FlagRole::LinkerInput:
        hasLinkerInput_ = true;
        if (value.find("cudart") != std::string::npos) result_.namesCudart = true;
        break;
      case FlagRole::Language:
        language_ = value;
        break;
      case FlagRole::Architecture:
        append(result_.architectures, split(value, ','));
        break;
      case FlagRole::Toolkit:
        result_.toolkit = value;
        break;
      case FlagRole::Relocatable:
      case FlagRole::NotRelocatable:
        result_.relocatableDeviceCode = role == FlagRole::Relocatable;
        break;
      case FlagRole::SystemFolder:
        result_.systemFolders.push_back(value);
        break;
      case FlagRole::FullDebugInfo:
      case FlagRole::LineInfo:
      case FlagRole::NoDebugInfo:
        applyToDebugInfo(role, result_.hostDebugInfo);
        applyToDebugInfo(role, result_.deviceDebugInfo);
        break;
      case FlagRole::ForHost:
        applyToOneSide(value, result_.hostDebugInfo);
        break;
      case FlagRole::ForDevice:
        applyToOneSide(value, result_.deviceDebugInfo);
        break;
      case FlagRole::ForPtxas:
        applyToPtxas(value);
        break;
      case FlagRole::None:
      case FlagRole::Enable:
      case FlagRole::Disable:
        break;
    }
  }

  static void applyToDebugInfo(FlagRole role, DebugInfo& info) {
    if (role == FlagRole::FullDebugInfo) info = DebugInfo::Full;
    if (role == FlagRole::LineInfo) info = DebugInfo::Lines;
    if (role == FlagRole::NoDebugInfo) info = DebugInfo::None;
  }

  static void applyToOneSide(const std::string& word, DebugInfo& info) {
    if (const ClangFlag* flag = findClangFlag(word)) applyToDebugInfo(flag->role, info);
  }

  void applyToPtxas(const std::string& word) {
    const size_t equals = word.find('=');
    const std::string name = word.substr(0, equals);
    if (std::string* limit = std::exchange(expectedLimit_, nullptr)) *limit = word;
    if (!name.ends_with("-maxrregcount")) return;
    std::string& limit = name.find("func") != std::string::npos ? result_.functionRegisterLimit
                                                                : result_.registerLimit;
    if (equals == std::string::npos) {
      expectedLimit_ = &limit;
    } else {
      limit = word.substr(equals + 1);
    }
  }

  Invocation result_;
  std::string* expectedLimit_ = nullptr;  // The next word for ptxas is its value.
  std::string language_ = "none";
  bool hasLinkerInput_ = false;
  bool stopsBeforeLink_ = false;
};

}  // namespace

Words expandResponseFiles(const Words& words) {
  Words expanded;
  expandInto(expanded, words, 0);
  return expanded;
}

Invocation parseArguments(const Words& words) { return Parser().parse(words); }

}  // namespace cudamem::tools
