// Launches each generated kernel once and prints what the reference expects of it:
//
//   <name> <same|differs|open|skipped> <faulty line>[/<alias>...]...
//
// A line has aliases if at each of its faults the same thread makes one at the same address on
// another line. The optimiser may keep only one of such accesses.
//
// Buffers are cut to exactly what the kernel touches. With an odd seed, some are cut shorter, and
// guards are loosened, so that a bug sits at the very edge. Every other pair of seeds launches
// through a child graph, whose kernels run under their own names.
#include <array>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <random>

#include "device.h"
#include "reference.h"

namespace {

using reference::Memory;

constexpr long kWindowBytes = 16384;  // No buffer reaches further from its pointer.
constexpr long kMaxAccesses = 100'000;
constexpr long kWitnessWords = 1024;

enum Buffer { kIn, kIn2, kOut, kOut2, kSums, kDynamic, kBufferCount };
struct Span {
  long begin, end;
};
using Spans = std::array<Span, kBufferCount>;

struct Launch {
  dim3 grid, block;
  Scalars scalars;
  int threads() const { return block.x * block.y; }
};

void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  std::fprintf(stderr, "%s\n", cudaGetErrorString(status));
  std::exit(1);
}

int inputWord(long index) { return static_cast<int>((index * 7 + index / 16) & 15); }
int localWord(long index) { return static_cast<int>(index ^ 1); }
int sharedWord(long index) { return static_cast<int>(index % 5); }

std::vector<Memory> makeBuffers(const Spans& spans) {
  std::vector<Memory> buffers;
  for (int i = 0; i < kBufferCount; ++i) {
    buffers.emplace_back(spans[i].begin, spans[i].end, [&](long word) {
      return i == kDynamic ? sharedWord(word) : inputWord(word + i);
    });
  }
  return buffers;
}

// Gives each thread's result, unless the kernel turns out to run for long.
std::vector<unsigned> runReference(const reference::Kernel& kernel, const Launch& launch,
                                   std::vector<Memory>& buffers) {
  namespace r = reference;
  Memory constants(0, 4 * kTileWords, inputWord), globals = constants;
  r::constants = {&constants};
  r::globals = {&globals};
  r::trace = {};
  r::gridDim = launch.grid;
  r::blockDim = launch.block;
  const r::Pointer table[] = {{&buffers[kIn]}, {&buffers[kIn2]}};
  const std::vector<char> dynamicAtStart = buffers[kDynamic].bytes();
  std::vector<unsigned> results(launch.grid.x * launch.threads());
  for (unsigned block = 0; block < launch.grid.x; ++block) {
    Memory tile(0, 4 * kTileWords, sharedWord);
    std::vector<Memory> locals(launch.threads(), Memory(0, 4 * kLocalWords, localWord));
    buffers[kDynamic].refill(dynamicAtStart);
    r::blockIdx = dim3(block, 0, 0);
    for (const auto phase : {kernel.first, kernel.second}) {
      for (int thread = 0; thread < launch.threads(); ++thread) {
        if (r::trace.accesses > kMaxAccesses) return {};
        r::threadIdx = dim3(thread % launch.block.x, thread / launch.block.x, 0);
        phase(table[0], table[1], table, {&buffers[kOut]}, {&buffers[kOut2]}, {&buffers[kSums]},
              {&tile}, {&buffers[kDynamic]}, {&locals[thread]}, launch.scalars,
              results[block * launch.threads() + thread]);
      }
    }
    for (int thread = 0; thread < launch.threads(); ++thread) {
      results[block * launch.threads() + thread] +=
          tile.peek(thread) + buffers[kDynamic].peek(thread) + locals[thread].peek(thread);
    }
  }
  return results;
}

Launch randomLaunch(std::mt19937& random, bool isFaulty) {
  const auto upTo = [&](int limit) { return static_cast<int>(1 + random() % limit); };
  const auto sometimes = [&] { return isFaulty && random() % 4 == 0; };
  Launch launch{dim3(upTo(3)), dim3(std::array{upTo(40), 8, 16, 32}[random() % 4], upTo(2)), {}};
  launch.scalars = {upTo(12),
                    upTo(12),
                    upTo(12),
                    upTo(launch.grid.x * launch.block.x + 8),
                    sometimes(),
                    sometimes() ? unsigned(INT_MAX - upTo(20)) : 0,
                    sometimes() ? kWindowBytes : 0};
  return launch;
}

Spans tightSpans(const std::vector<Memory>& roomy, std::mt19937& random, bool isFaulty) {
  Spans spans;
  for (int i = 0; i < kBufferCount; ++i) {
    const Memory& memory = roomy[i];
    Span& span = spans[i];
    span = {memory.touchedBegin & -memory.alignment, std::max(4L, (memory.touchedEnd + 3) & -4L)};
    if (!isFaulty || random() % 3 != 0) continue;
    if (span.begin < 0 && random() % 2 == 0) {
      span.begin += memory.alignment;
    } else if (memory.touchedEnd > 4) {
      span.end = i == kDynamic ? span.end - 4 : memory.touchedEnd - 1;
    }
  }
  return spans;
}

class DeviceCopy {
 public:
  DeviceCopy(const void* bytes, size_t size) : size_(size) {
    check(cudaMalloc(&start_, size));
    check(cudaMemcpy(start_, bytes, size, cudaMemcpyHostToDevice));
  }
  explicit DeviceCopy(const Memory& memory)
      : DeviceCopy(memory.bytes().data(), memory.bytes().size()) {
    begin_ = memory.begin();
  }
  DeviceCopy(const DeviceCopy&) = delete;
  ~DeviceCopy() { check(cudaFree(start_)); }

  template <class T = int>
  T* pointer() const {
    return reinterpret_cast<T*>(start_ - begin_);
  }
  bool holds(const void* bytes) const {
    std::vector<char> now(size_);
    check(cudaMemcpy(now.data(), start_, size_, cudaMemcpyDeviceToHost));
    return std::memcmp(now.data(), bytes, size_) == 0;
  }

 private:
  char* start_ = nullptr;
  size_t size_;
  long begin_ = 0;
};

void replayCapture() {
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t exec = nullptr;
  check(cudaStreamEndCapture(cudaStreamPerThread, &graph));
  cudaGraph_t parent = nullptr;
  cudaGraphNode_t node = nullptr;
  check(cudaGraphCreate(&parent, 0));
  check(cudaGraphAddChildGraphNode(&node, parent, nullptr, 0, graph));
  check(cudaGraphInstantiate(&exec, parent));
  check(cudaGraphLaunch(exec, cudaStreamPerThread));
  check(cudaGraphExecDestroy(exec));
  check(cudaGraphDestroy(parent));
  check(cudaGraphDestroy(graph));
}

const char* compare(size_t id, Launch launch, const Spans& spans, bool isInGraph) {
  std::vector<Memory> buffers = makeBuffers(spans);
  const DeviceCopy copies[] = {DeviceCopy(buffers[kIn]), DeviceCopy(buffers[kIn2]),
                               DeviceCopy(buffers[kOut]), DeviceCopy(buffers[kOut2]),
                               DeviceCopy(buffers[kSums])};
  const std::vector<int> zeros(kWitnessWords);
  const DeviceCopy witness(zeros.data(), 4 * kWitnessWords);
  if (launch.scalars.far != 0) launch.scalars.far = witness.pointer() - copies[kOut].pointer();
  const std::vector<unsigned> want = runReference(reference::kKernels[id], launch, buffers);
  if (want.empty()) return nullptr;

  const int* pointers[] = {copies[kIn].pointer(), copies[kIn2].pointer(), copies[kOut].pointer(),
                           copies[kOut2].pointer(), copies[kSums].pointer()};
  const DeviceCopy table(pointers, sizeof pointers), results(zeros.data(), 4 * want.size());
  const int dynamicWords = static_cast<int>(spans[kDynamic].end / 4);
  if (isInGraph) check(cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeGlobal));
  device::kKernels[id]<<<launch.grid, launch.block, 4 * dynamicWords, cudaStreamPerThread>>>(
      pointers[0], table.pointer<const int*>(), copies[kOut].pointer(), copies[kSums].pointer(),
      results.pointer<unsigned>(),
      {pointers[1], copies[kOut2].pointer(), launch.scalars, dynamicWords});
  check(cudaGetLastError());
  if (isInGraph) replayCapture();
  check(cudaDeviceSynchronize());

  if (!witness.holds(zeros.data())) return "differs";
  if (reference::trace.straddled) return "open";
  bool isSame = results.holds(want.data());
  for (int i = 0; i < kDynamic; ++i) isSame &= copies[i].holds(buffers[i].bytes().data());
  return isSame ? "same" : "differs";
}

void printFaultyLines() {
  std::map<int, std::set<int>> aliases;
  std::set<int> alone;
  for (const auto& [place, lines] : reference::trace.faults) {
    for (const int line : lines) aliases[line].insert(lines.begin(), lines.end());
    if (lines.size() == 1) alone.insert(*lines.begin());
  }
  for (const auto& [line, others] : aliases) {
    std::printf(" %d", line);
    for (const int other : others) {
      if (other != line && !alone.contains(line)) std::printf("/%d", other);
    }
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 2) {
    std::fprintf(stderr, "usage: %s SEED [KERNEL]\n", argv[0]);
    return 2;
  }
  const unsigned seed = std::strtoul(argv[1], nullptr, 10);
  const bool isFaulty = seed % 2 == 1;
  const Memory words(0, 4 * kTileWords, inputWord);
  check(cudaMemcpyToSymbol(device::constants, words.bytes().data(), 4 * kTileWords));
  check(cudaMemcpyToSymbol(device::globals, words.bytes().data(), 4 * kTileWords));

  Spans window;
  window.fill({-kWindowBytes, kWindowBytes});
  window[kDynamic].begin = 0;
  const std::vector<Memory> untouched = makeBuffers(window);
  for (size_t id = 0; id < std::size(reference::kKernels); ++id) {
    const reference::Kernel& kernel = reference::kKernels[id];
    if (argc > 2 && std::strcmp(argv[2], kernel.name) != 0) continue;
    std::seed_seq seeds{seed, unsigned(std::atoi(kernel.name + 1))};
    std::mt19937 random(seeds);
    const Launch launch = randomLaunch(random, isFaulty);
    std::vector<Memory> roomy = untouched;
    const bool isShort = !runReference(kernel, launch, roomy).empty();
    const char* verdict =
        isShort ? compare(id, launch, tightSpans(roomy, random, isFaulty), seed % 4 >= 2) : nullptr;

    std::printf("%s %s", kernel.name, verdict != nullptr ? verdict : "skipped");
    if (verdict != nullptr) printFaultyLines();
    std::puts("");
    std::fflush(stdout);
  }
}
