#include "core/stacks/symboliser.h"

#include <backtrace.h>
#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <mutex>
#include <utility>

#include "abi/system_paths.h"
#include "report/report_wording.h"
#include "report/site_table.h"
#include "support/format.h"

namespace cudamem::core {
namespace {

void ignoreError(void* /*data*/, const char* /*message*/, int /*number*/) {}

// libbacktrace knows only the objects that were loaded when it first looked.
backtrace_state* lineTables() {
  static backtrace_state* state = nullptr;
  static uint64_t loadsThen = 0;
  uint64_t loads = 0;
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t, void* count) {
        *static_cast<uint64_t*>(count) = info->dlpi_adds;
        return 1;
      },
      &loads);
  if (std::exchange(loadsThen, loads) != loads) {
    state = backtrace_create_state(nullptr, 0, ignoreError, nullptr);
  }
  return state;
}

std::string_view objectAt(uintptr_t instruction) {
  Dl_info object{.dli_fname = ""};
  dladdr(reinterpret_cast<void*>(instruction), &object);
  return object.dli_fname;
}

bool isSystemObject(std::string_view path) {
  return path.starts_with("/lib") || path.starts_with("/usr/lib");
}

std::string_view withoutArguments(const Frame& frame) {
  return std::string_view(frame.function).substr(0, frame.function.find('<'));
}

bool isCudartFunction(const Frame& frame) {
  return frame.function.starts_with("cuda") &&
         std::isupper(static_cast<unsigned char>(frame.function[4])) != 0;
}

// nvcc makes a launch go through stubs, and a function that has the kernel's name and place.
void dropLaunchStubs(Stack& stack) {
  const auto isStub = [](const Frame& frame) {
    return frame.function.find("__device_stub_") != std::string::npos;
  };
  const auto first = std::ranges::find_if(stack, isStub);
  auto last = std::find_if_not(first, stack.end(), isStub);
  if (last == stack.end()) return;
  std::string_view name = withoutArguments(*last);
  name.remove_prefix(name.rfind(':') + 1);
  if (first->function.find(fmt::format("{}{}", name.size(), name)) != std::string::npos) ++last;
  stack.erase(first, last);
}

// Without any line, the program's functions are the nearest thing to a place.
void chooseFramesWithoutLines(Stack& stack) {
  if (!std::ranges::all_of(stack, &Frame::isSystem)) return;
  const auto cudart = std::find_if(stack.rbegin(), stack.rend(), isCudartFunction);
  for (Frame& frame : std::span(cudart.base(), stack.end())) {
    frame.isSystem =
        frame.line != 0 || frame.function.starts_with('_') || frame.file.starts_with("libc.so");
  }
}

}  // namespace

Stack symbolise(std::span<const uintptr_t> instructions) {
  const auto add = [](void* data, uintptr_t instruction, const char* file, int line,
                      const char* function) {
    // The system's libraries have paths from where they were built.
    if (file == nullptr || (file[0] != '/' && isSystemObject(objectAt(instruction)))) return 0;
    const std::string path = std::filesystem::path(file).lexically_normal();
    static_cast<Stack*>(data)->push_back(
        {.file = path,
         .function = function != nullptr ? shortName(demangle(function)) : "",
         .line = static_cast<uint32_t>(line),
         .isSystem = line == 0 || abi::looksLikeSystemFile(path)});
    return 0;
  };
  const auto name = [](void* frame, uintptr_t, const char* symbol, uintptr_t, uintptr_t) {
    static_cast<Frame*>(frame)->function = symbol != nullptr ? shortName(demangle(symbol)) : "?";
  };
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  backtrace_state* state = lineTables();
  Stack stack;
  for (const uintptr_t instruction : instructions) {
    if (state == nullptr || instruction == 0) continue;
    const size_t before = stack.size();
    backtrace_pcinfo(state, instruction, add, ignoreError, &stack);
    if (stack.size() == before) {
      stack.push_back(
          {.file = std::filesystem::path(objectAt(instruction)).filename(), .isSystem = true});
    }
    // Line tables alone do not name a function.
    if (stack.back().function.empty()) {
      backtrace_syminfo(state, instruction, name, ignoreError, &stack.back());
    }
  }
  dropLaunchStubs(stack);
  chooseFramesWithoutLines(stack);
  return stack;
}

std::string nameOfCall(const Stack& stack, const char* called) {
  std::string name = called;
  if (!name.starts_with("cu") || name.starts_with("cuda")) return name;
  for (const Frame& frame : stack) {
    if (!frame.isSystem) break;
    if (isCudartFunction(frame)) name = withoutArguments(frame);
  }
  return name;
}

}  // namespace cudamem::core
