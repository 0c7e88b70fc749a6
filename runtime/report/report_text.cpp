#include "report/report_text.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <limits>

#include "report/report_wording.h"
#include "support/format.h"
#include "support/text.h"

namespace cudamem::core {
namespace {

constexpr std::string_view kBold = "\x1b[1m";
constexpr std::string_view kRed = "\x1b[1;31m";
constexpr std::string_view kGreen = "\x1b[1;32m";
constexpr size_t kMostCallers = 6;
constexpr size_t kExcerptBytes = 160;

std::string paint(std::string_view text, std::string_view style, Colour colour) {
  return colour == Colour::On ? fmt::format("{}{}\x1b[0m", style, text) : std::string(text);
}

std::optional<std::string> sourceLine(const Frame& frame) {
  std::error_code error;
  if (frame.line == 0 || !std::filesystem::is_regular_file(frame.file, error)) return std::nullopt;
  std::ifstream file(frame.file);
  for (uint32_t line = 1; line < frame.line && file; ++line) {
    file.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
  }
  std::string text;
  if (!std::getline(file, text)) return std::nullopt;
  if (text.ends_with('\r')) text.pop_back();
  return text;
}

std::string withoutTabs(std::string_view text) {
  std::string result;
  for (const char letter : text) result += letter == '\t' ? "    " : std::string(1, letter);
  return printable(result);
}

size_t widthOf(std::string_view text) {
  return std::count_if(text.begin(), text.end(), [](char byte) { return (byte & 0xc0) != 0x80; });
}

std::string excerptOf(const Frame& frame, Colour colour) {
  const std::optional<std::string> line = sourceLine(frame);
  if (!line) return "";
  const bool hasCaret = frame.column != 0 && frame.column <= line->size();
  const size_t caret = hasCaret ? frame.column - 1 : 0;
  const size_t begin = caret < kExcerptBytes ? 0 : caret - kExcerptBytes / 2;
  const std::string_view shown = std::string_view(*line).substr(begin, kExcerptBytes);
  const std::string lead = (begin != 0 ? "..." : "") + withoutTabs(shown.substr(0, caret - begin));

  std::string text =
      fmt::format("{:7} | {}{}{}\n", frame.line, lead, withoutTabs(shown.substr(caret - begin)),
                  begin + shown.size() < line->size() ? "..." : "");
  if (hasCaret) {
    text += fmt::format("{:7} | {}{}\n", "", std::string(widthOf(lead), ' '),
                        paint("^", kGreen, colour));
  }
  return text;
}

std::string shapeOf(const Dim3& shape) {
  if (shape[2] != 1) return fmt::format("({},{},{})", shape[0], shape[1], shape[2]);
  if (shape[1] != 1) return fmt::format("({},{})", shape[0], shape[1]);
  return std::to_string(shape[0]);
}

std::string indexOf(const Dim3& index) {
  return fmt::format("({},{},{})", index[0], index[1], index[2]);
}

std::string placeOf(const Frame& frame) {
  const std::string function = shortName(frame.function);
  const std::string place = fileAndLine(frame);
  return function.empty() || place.empty() ? function + place : function + "  " + place;
}

std::string placeWithColumn(const Frame& frame) {
  if (frame.line == 0 || frame.column == 0) return placeOf(frame);
  return fmt::format("{}:{}", placeOf(frame), frame.column);
}

class Report {
 public:
  Report(const Finding& finding, Colour colour) : finding_(finding), colour_(colour) {}

  std::string render() {
    text_ = paint("cudamem:", kRed, colour_) + " " +
            paint(printable(headlineOf(finding_)), kBold, colour_) + "\n";
    addStack();
    addThread();
    if (finding_.access) add(finding_.message);
    add(positionOf(finding_));
    if (finding_.allocation) addAllocation(*finding_.allocation);
    addLaunch(finding_.launch);
    for (const std::string& note : finding_.notes) add(note);
    for (const Sighting& other : finding_.others) {
      text_ += "  " + printableLines(renderSighting(finding_, other), "    ") + "\n";
    }
    return text_;
  }

  std::string render(const Sighting& sighting) {
    indent_.clear();
    add("also seen" +
        (sighting.allocation ? " with " + bufferOf(finding_.kind, *sighting.allocation) : ""));
    if (sighting.allocation) addAllocation(*sighting.allocation);
    if (sighting.launch) addLaunch(sighting.launch);
    return text_;
  }

 private:
  void add(std::string_view line) {
    if (!line.empty()) text_ += indent_ + printable(line) + "\n";
  }

  // The user's line, then the library function that it calls and the user's code that led to it.
  void addStack() {
    const Frame* user = userFrame(finding_.stack);
    if (user == nullptr) return;
    text_ += "  at " + paint(printable(placeWithColumn(*user)), kBold, colour_) + "\n";
    text_ += excerptOf(*user, colour_);
    if (user != finding_.stack.data() && !finding_.kernel.empty() && finding_.thread) {
      add("inside " + placeWithColumn(*(user - 1)));
    }
    addCallers(finding_.stack, "called from ");
  }

  void addCallers(const Stack& stack, std::string_view lead) {
    const Frame* user = userFrame(stack);
    size_t callers = 0;
    for (const Frame& frame : stack) {
      if (&frame <= user || frame.isSystem) continue;
      if (++callers <= kMostCallers) add(std::string(lead) + placeOf(frame));
    }
    if (callers > kMostCallers)
      add(std::string(lead) + counted(callers - kMostCallers, "more place"));
  }

  void addThread() {
    const uint64_t more = std::max<uint64_t>(finding_.count, 1) - 1;
    if (finding_.thread && finding_.block) {
      std::string line = fmt::format("by thread {} of block {}", indexOf(*finding_.thread),
                                     indexOf(*finding_.block));
      if (more != 0)
        line += ", and " + counted(more, finding_.access ? "more access" : "more time");
      add(line);
    } else if (more != 0 && finding_.kind != Kind::Leak) {
      add(fmt::format("seen {} times", finding_.count));
    }
  }

  void addEvent(const std::string& event, const Stack& stack, std::string_view ending = "") {
    const Frame* user = userFrame(stack);
    add(event + (user != nullptr ? " at " + placeOf(*user) : "") + std::string(ending));
    addCallers(stack, "  called from ");
  }

  void addAllocation(const AllocationInfo& allocation) {
    const bool isShownAbove = !finding_.stack.empty() && allocation.allocated == finding_.stack;
    if (!allocation.api.empty()) {
      if (!isShownAbove) addEvent("allocated by " + allocation.api, allocation.allocated);
    } else if (!allocation.allocated.empty()) {
      addEvent("declared", allocation.allocated);
    }
    if (!allocation.freed.empty()) {
      addEvent(finding_.kind == Kind::DoubleFree ? "first freed" : "freed", allocation.freed);
    }
  }

  void addLaunch(const std::optional<LaunchInfo>& known) {
    const std::string kernel = shortName(finding_.kernel);
    if (!known) {
      if (!kernel.empty()) add("in kernel " + kernel);
      return;
    }
    const LaunchInfo& launch = *known;
    const std::string shared =
        launch.sharedBytes != 0 ? fmt::format(", {}", launch.sharedBytes) : "";
    addEvent(fmt::format("launched as {}<<<{}, {}{}>>>", kernel, shapeOf(launch.grid),
                         shapeOf(launch.block), shared),
             launch.stack == finding_.stack ? Stack() : launch.stack,
             launch.index != 0 ? fmt::format(" (launch {})", launch.index) : "");
  }

  const Finding& finding_;
  Colour colour_;
  std::string indent_ = "  ";
  std::string text_;
};

}  // namespace

Colour colourFor(int descriptor) {
  const char* refused = std::getenv("NO_COLOR");
  const char* terminal = std::getenv("TERM");
  const bool isPlain = (refused != nullptr && *refused != '\0') ||
                       (terminal != nullptr && std::string_view(terminal) == "dumb");
  return !isPlain && isatty(descriptor) != 0 ? Colour::On : Colour::Off;
}

std::string renderFinding(const Finding& finding, Colour colour) {
  return Report(finding, colour).render();
}

std::string renderSighting(const Finding& finding, const Sighting& sighting) {
  return Report(finding, Colour::Off).render(sighting);
}

uint32_t columnInCharacters(const Frame& frame) {
  const std::optional<std::string> line = sourceLine(frame);
  if (!line || frame.column == 0 || frame.column > line->size()) return frame.column;
  return widthOf(std::string_view(*line).substr(0, frame.column - 1)) + 1;
}

std::string renderNotice(std::string_view text, Colour colour) {
  return paint("cudamem:", kBold, colour) + " " + printableLines(text, "  ") + "\n";
}

std::string fileAndLine(const Frame& frame) {
  std::error_code error;
  const std::string here = std::filesystem::current_path(error).string() + "/";
  const bool isBelow = !error && frame.file.starts_with(here);
  const std::string file = frame.file.substr(isBelow ? here.size() : 0);
  return frame.line != 0 ? fmt::format("{}:{}", file, frame.line) : file;
}

}  // namespace cudamem::core
