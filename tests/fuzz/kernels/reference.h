// The generated kernels in plain C++, one thread after another, over memory that knows its bounds.
// It shares no code with the sanitizer.
#pragma once

#include <algorithm>
#include <cstring>
#include <map>
#include <set>
#include <tuple>
#include <vector>

#include "scalars.h"

namespace reference {

struct Trace {
  // For each thread and faulty address, the lines that reach it.
  std::map<std::tuple<unsigned, unsigned, unsigned, const void*, long>, std::set<int>> faults;
  long accesses = 0;
  // A vector lay partly inside its buffer. The compiler may split it, so results are open.
  bool straddled = false;
};
inline Trace trace;
inline dim3 threadIdx, blockIdx, blockDim, gridDim;

// Offsets are in bytes from the pointer that the kernel is given.
class Memory {
 public:
  // Word i holds fill(i).
  template <class Fill>
  Memory(long begin, long end, Fill fill) : begin_(begin), end_(end), bytes_(end - begin) {
    for (long offset = begin; offset < end; ++offset) {
      const int word = fill(offset >> 2);
      bytes_[offset - begin] = static_cast<char>(word >> (8 * (offset & 3)));
    }
  }

  // Null for a faulty access.
  char* touch(long offset, long size, int line) {
    ++trace.accesses;
    if (offset < begin_ || offset + size > end_) {
      trace.faults[{blockIdx.x, threadIdx.x, threadIdx.y, this, offset}].insert(line);
      trace.straddled |= offset < end_ && offset + size > begin_ && size > 4;
      return nullptr;
    }
    touchedBegin = std::min(touchedBegin, offset);
    touchedEnd = std::max(touchedEnd, offset + size);
    alignment = std::max(alignment, size);
    return &bytes_[offset - begin_];
  }

  void refill(const std::vector<char>& bytes) { bytes_ = bytes; }
  // For memory that begins at zero. The index goes round, and this counts as no access.
  int peek(size_t index) const {
    int word = 0;
    std::memcpy(&word, &bytes_[4 * index % bytes_.size()], sizeof word);
    return word;
  }
  long begin() const { return begin_; }
  const std::vector<char>& bytes() const { return bytes_; }

  long touchedBegin = 0, touchedEnd = 0, alignment = 4;

 private:
  long begin_, end_;
  std::vector<char> bytes_;
};

struct Pointer {
  Memory* memory = nullptr;
  long words = 0;

  Pointer operator+(long distance) const { return {memory, words + distance}; }
  void operator+=(long distance) { words += distance; }
  bool operator<(const Pointer& other) const { return words < other.words; }
  bool operator!=(const Pointer& other) const { return words != other.words; }
};
using In = Pointer;
using Out = Pointer;
using Table = const Pointer*;
inline Pointer constants, globals;

template <class T>
char* touch(Pointer pointer, long index, int line) {
  constexpr long kSize = sizeof(T);
  return pointer.memory->touch(4 * pointer.words + kSize * index, kSize, line);
}

// A faulty read gives zero, and a faulty write does nothing.
template <class T>
int load(Pointer pointer, long index, int line) {
  T value{};
  if (const char* at = touch<T>(pointer, index, line)) std::memcpy(&value, at, sizeof value);
  return digest(value);
}

template <class T>
void store(Pointer pointer, long index, int line) {
  const T value = stored<T>();
  if (char* at = touch<T>(pointer, index, line)) std::memcpy(at, &value, sizeof value);
}

inline void add(Pointer pointer, long index, unsigned value, int line) {
  char* at = touch<int>(pointer, index, line);
  if (at == nullptr) return;
  unsigned sum = 0;
  std::memcpy(&sum, at, sizeof sum);
  sum += value;
  std::memcpy(at, &sum, sizeof sum);
}

using std::max;
using std::min;

#define PHASE inline
#define HELPER inline
#define LOAD(type, pointer, index) load<type>(pointer, index, __LINE__)
#define STORE(type, pointer, index) store<type>(pointer, index, __LINE__)
#define ADD(pointer, index, value) add(pointer, index, value, __LINE__)
#include "kernels.inc"

struct Kernel {
  const char* name;
  void (*first)(PHASE_PARAMETERS);
  void (*second)(PHASE_PARAMETERS);
};
#define KERNEL(name, launcher) {#name, name::first, name::second},
inline const Kernel kKernels[] = {ALL_KERNELS};

}  // namespace reference
