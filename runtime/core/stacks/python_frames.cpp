#include "core/stacks/python_frames.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <optional>

#include "abi/system_paths.h"
#include "support/hash.h"

namespace cudamem::core {
namespace {

constexpr int kAbsent = -1;
constexpr uint8_t kFirstInterpreterOwner = 3;  // From here on, a frame has no code.
constexpr uintptr_t kReferenceTag = 1;

// Offsets of members, under the names that CPython 3.12 gives them.
struct Layout {
  std::string_view version;
  int cframe;        // In the thread's state, if it leads to the frame in two steps.
  int currentFrame;  // In that, or else in the state.
  int previous, code, instruction, owner;              // In a frame.
  int filename, name, names, firstLine, codeAdaptive;  // In a code object.
};
constexpr std::array kLayouts{
    Layout{"3.10.", kAbsent, 24, 24, 32, 96, kAbsent, 104, 112, 64, 40, kAbsent},
    Layout{"3.11.", 56, 8, 48, 32, 56, 69, 112, 120, 32, 72, 184},
    Layout{"3.12.", 56, 0, 8, 0, 56, 70, 112, 120, 32, 68, 192},
    Layout{"3.13.", kAbsent, 72, 8, 0, 56, 70, 112, 120, 32, 68, 200},
    Layout{"3.14.", kAbsent, 72, 8, 0, 56, 74, 112, 120, 32, 68, 208},
};

template <class Signature>
Signature* find(const char* name) {
  return reinterpret_cast<Signature*>(dlsym(RTLD_DEFAULT, name));
}

// None of these functions changes anything, so none needs the lock.
struct Python {
  Layout layout;
  int (*isInitialized)() = find<int()>("Py_IsInitialized");
  const void* (*thisThread)() = find<const void*()>("PyGILState_GetThisThreadState");
  int (*lineOf)(const void*, int) = find<int(const void*, int)>("PyCode_Addr2Line");
  ssize_t (*lengthOf)(const void*) = find<ssize_t(const void*)>("PyUnicode_GetLength");
  uint32_t (*letterAt)(const void*,
                       ssize_t) = find<uint32_t(const void*, ssize_t)>("PyUnicode_ReadChar");
  ssize_t (*sizeOf)(const void*) = find<ssize_t(const void*)>("PyTuple_Size");
  const void* (*itemAt)(const void*,
                        ssize_t) = find<const void*(const void*, ssize_t)>("PyTuple_GetItem");
};

std::optional<Python> findPython() {
  const auto version = find<const char*()>("Py_GetVersion");
  // Free-threaded and debug builds have larger objects.
  if (version == nullptr || find<void()>("_Py_DecRefShared") != nullptr ||
      find<void()>("_Py_NegativeRefcount") != nullptr) {
    return std::nullopt;
  }
  for (const Layout& layout : kLayouts) {
    if (std::string_view(version()).starts_with(layout.version)) return Python{layout};
  }
  return std::nullopt;
}

const Python* python() {
  static const std::optional<Python> kFound = findPython();
  return kFound ? &*kFound : nullptr;
}

template <class T = const void*>
T member(const void* object, int offsetBytes) {
  T value;
  std::memcpy(static_cast<void*>(&value), static_cast<const char*>(object) + offsetBytes,
              sizeof value);
  return value;
}

std::string textOf(const void* string) {
  std::u32string letters(python()->lengthOf(string), U'\0');
  for (ssize_t i = 0; i < std::ssize(letters); ++i) {
    const uint32_t letter = python()->letterAt(string, i);
    const bool isSurrogate = letter >> 11 == 0xd800 >> 11;
    letters[i] = isSurrogate ? U'?' : letter;
  }
  return std::filesystem::path(letters).string();
}

// torch.compile runs code of its own making under the name of the user's function.
bool callsCompiledGraph(const void* code) {
  const void* names = member(code, python()->layout.names);
  for (ssize_t i = 0; i < python()->sizeOf(names); ++i) {
    if (textOf(python()->itemAt(names, i)).starts_with("__compiled_fn_")) return true;
  }
  return false;
}

bool isInInductorsCache(const std::string& file) {
  const char* folder = std::getenv("TORCHINDUCTOR_CACHE_DIR");  // Inductor sets it if no one has.
  return folder != nullptr && *folder != '\0' && file.starts_with(std::string(folder) + '/');
}

}  // namespace

std::span<PythonCall> currentPythonCalls(std::span<PythonCall> room) {
  const Python* known = python();
  const void* at = known != nullptr && known->isInitialized() != 0 ? known->thisThread() : nullptr;
  if (at == nullptr) return {};
  const Layout& layout = known->layout;
  if (layout.cframe != kAbsent) at = member(at, layout.cframe);
  size_t count = 0;
  for (const void* frame = member(at, layout.currentFrame); frame != nullptr && count < room.size();
       frame = member(frame, layout.previous)) {
    if (layout.owner != kAbsent && member<uint8_t>(frame, layout.owner) >= kFirstInterpreterOwner)
      continue;
    const uintptr_t code = member<uintptr_t>(frame, layout.code) & ~kReferenceTag;
    const int offsetBytes =
        layout.codeAdaptive == kAbsent
            ? member<int>(frame, layout.instruction) * 2
            : static_cast<int>(member<uintptr_t>(frame, layout.instruction) - code) -
                  layout.codeAdaptive;
    room[count++] = {reinterpret_cast<const void*>(code), offsetBytes};
  }
  return room.first(count);
}

uint64_t fingerprintOf(const PythonCall& call) {
  const Layout& layout = python()->layout;
  uint64_t hash = 0;
  for (const uint64_t part :
       {reinterpret_cast<uintptr_t>(call.code), member<uintptr_t>(call.code, layout.filename),
        member<uintptr_t>(call.code, layout.name),
        uint64_t{member<uint32_t>(call.code, layout.firstLine)} << 32 |
            static_cast<uint32_t>(call.offsetBytes)}) {
    hash = mix(hash, part);
  }
  return hash;
}

Frame frameOf(const PythonCall& call) {
  const Layout& layout = python()->layout;
  Frame frame{
      .file = textOf(member(call.code, layout.filename)),
      .function = textOf(member(call.code, layout.name)),
      .line = static_cast<uint32_t>(std::max(python()->lineOf(call.code, call.offsetBytes), 0))};
  frame.isSystem = frame.file.starts_with('<') || abi::looksLikeInstalledPython(frame.file) ||
                   isInInductorsCache(frame.file) || callsCompiledGraph(call.code);
  return frame;
}

}  // namespace cudamem::core
