#include "proof/proof.h"

#include <algorithm>
#include <cstring>
#include <mutex>
#include <unordered_map>
#include <utility>

#include "proof/program.h"
#include "proof/solver.h"

namespace cudamem::proof {
namespace {

constexpr size_t kMaxCachedLaunches = 8192;
constexpr size_t kSightingSlots = 4 * kMaxCachedLaunches;
constexpr size_t kShapeWords = 4;

// Once misses outnumber hits by this much, or have cost this much, a small launch is proved only
// when it has come several times.
constexpr uint64_t kPatience = 32;
constexpr uint64_t kMaxWastedWork = 200'000;
constexpr unsigned kSightingsToProve = 3;
// About what the checked kernel adds to any launch.
constexpr uint64_t kCheapWork = 16;
// Checking this many threads costs about as much as a step of the solver.
constexpr double kThreadsPerStep = 32768;

// No allocation is this large.
constexpr Interval kSaneOffsets{.low = -powerOfTwo(56), .high = powerOfTwo(56)};

uint64_t pack(uint32_t high, uint32_t low) { return uint64_t{high} << 32 | low; }

double threadsOf(const LaunchShape& shape) {
  double threads = 1;
  for (size_t axis = 0; axis < 3; ++axis) threads *= double(shape.grid[axis]) * shape.block[axis];
  return threads;
}

uint64_t read(const Input& input, const void* const* params) {
  const char* source = static_cast<const char*>(params[input.param]) + input.offsetBytes;
  uint64_t bits = 0;
  // Copies of a fixed size are single loads.
  if (input.sizeBytes == sizeof(uint32_t)) {
    uint32_t word = 0;
    std::memcpy(&word, source, sizeof word);
    bits = word;
  } else if (input.sizeBytes == sizeof bits) {
    std::memcpy(&bits, source, sizeof bits);
  } else {
    std::memcpy(&bits, source, input.sizeBytes);
  }
  return input.kind == Input::Kind::Pointer ? summarizePointer(bits, input.lowBits) : bits;
}

// False if the access cannot be right, wherever its root points.
bool extend(Reach& reach, const Access& access, const Extent& extent) {
  const Interval bytes{.low = extent.offsets.low + access.begin,
                       .high = extent.offsets.high + access.end};
  if (!extent.isAligned || !kSaneOffsets.contains(bytes)) return false;
  const Interval all =
      reach.begin < reach.end ? bytes.hull({.low = reach.begin, .high = reach.end}) : bytes;
  reach = {.begin = static_cast<int64_t>(all.low),
           .end = static_cast<int64_t>(all.high),
           .alignment = std::max(reach.alignment, access.alignment)};
  return true;
}

}  // namespace

struct LaunchProof::Impl {
  using Key = boost::container::small_vector<uint64_t, 16>;  // The shape, then the inputs.
  struct KeyHash {
    size_t operator()(const Key& key) const {
      uint64_t hash = 0;
      for (const uint64_t word : key) hash = ((hash >> 29) ^ hash ^ word) * 0x9e3779b97f4a7c15;
      return hash >> 32;
    }
  };
  struct Sightings {
    uint16_t tag;
    uint16_t count;
  };

  explicit Impl(Program decoded) : program(std::move(decoded)) {}

  [[nodiscard]] Key keyOf(const LaunchShape& shape, const void* const* params) const {
    Key key{pack(shape.grid[0], shape.block[0]), pack(shape.grid[1], shape.block[1]),
            pack(shape.grid[2], shape.block[2]), shape.dynamicSharedBytes};
    for (const Input& input : program.inputs) key.push_back(read(input, params));
    return key;
  }

  [[nodiscard]] bool isWorthProving(const LaunchShape& shape) const {
    const bool isPatient = debt <= kPatience && debt * lastWork <= kMaxWastedWork;
    if (isPatient || debt == 1 || lastWork <= kCheapWork) return true;
    // An iteration takes about as long as a step, however few threads there are.
    const auto iterations = static_cast<double>(std::max<uint64_t>(lastLongestLoop, 1));
    return iterations * std::max(threadsOf(shape) / kThreadsPerStep, 1.0) >=
           static_cast<double>(lastWork);
  }

  // How often the launch has come without being proved. Most never come again, so they get no place
  // in the cache.
  unsigned countSighting(const Key& key) {
    sightings.resize(kSightingSlots);
    const size_t hash = KeyHash()(key);
    const auto tag = static_cast<uint16_t>(hash / kSightingSlots);
    Sightings& seen = sightings[hash % kSightingSlots];
    if (seen.tag != tag) seen = {tag, 0};
    return ++seen.count;
  }

  Outcome prove(Solver& solver, const LaunchShape& shape, const Key& key) const {
    if (threadsOf(shape) == 0) return {};
    const Launch launch = Launch::of(shape, std::span(key.data(), key.size()).subspan(kShapeWords));
    const std::vector<Extent>& extents = solver.solve(launch);

    Outcome outcome{.holds = true, .roots = {}};
    for (size_t i = 0; i < extents.size() && outcome.holds; ++i) {
      const Access& access = program.accesses[i];
      const auto [kind, value] = access.target;
      if (extents[i].offsets.isEmpty()) continue;
      if (kind == Target::Kind::Root) {
        outcome.roots.resize(std::max<size_t>(outcome.roots.size(), value + 1));
        outcome.holds = extend(outcome.roots[value], access, extents[i]);
      } else {
        outcome.holds =
            extents[i].fits(access.begin, access.end,
                            kind == Target::Kind::Variable ? value : shape.dynamicSharedBytes);
      }
    }
    return outcome.holds ? outcome : Outcome{};
  }

  const Program program;

  std::mutex mutex;
  std::vector<std::unique_ptr<Solver>> idleSolvers;
  std::unordered_map<Key, Outcome, KeyHash> cache;
  std::vector<Sightings> sightings;
  uint64_t debt = 0;  // Recent misses, less hits.
  uint64_t lastWork = 0;
  uint64_t lastLongestLoop = 0;
};

std::optional<LaunchProof> LaunchProof::parse(std::span<const uint8_t> program,
                                              std::span<const uint32_t> paramSizesBytes) {
  std::optional<Program> decoded = decode(program);
  if (!decoded) return std::nullopt;
  for (const Input& input : decoded->inputs) {
    if (input.param >= paramSizesBytes.size() ||
        uint64_t{input.offsetBytes} + input.sizeBytes > paramSizesBytes[input.param]) {
      return std::nullopt;
    }
  }
  return LaunchProof(std::make_unique<Impl>(std::move(*decoded)));
}

LaunchProof::LaunchProof(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
LaunchProof::LaunchProof(LaunchProof&&) noexcept = default;
LaunchProof& LaunchProof::operator=(LaunchProof&&) noexcept = default;
LaunchProof::~LaunchProof() = default;

Outcome LaunchProof::evaluate(const LaunchShape& shape, const void* const* params, Runs runs) {
  Impl& self = *impl_;
  const Impl::Key key = self.keyOf(shape, params);
  std::unique_lock lock(self.mutex);
  if (const auto known = self.cache.find(key); known != self.cache.end()) {
    if (self.debt > 0) --self.debt;
    return known->second;
  }
  self.debt = std::min(self.debt + 1, kPatience + 1);
  if (runs == Runs::Once && !self.isWorthProving(shape) &&
      self.countSighting(key) < kSightingsToProve)
    return {};

  std::unique_ptr<Solver> solver;
  if (!self.idleSolvers.empty()) {
    solver = std::move(self.idleSolvers.back());
    self.idleSolvers.pop_back();
  }
  lock.unlock();
  if (solver == nullptr) solver = std::make_unique<Solver>(self.program);
  Outcome outcome = self.prove(*solver, shape, key);
  lock.lock();
  self.lastWork = solver->work();
  self.lastLongestLoop = solver->longestLoop();
  self.idleSolvers.push_back(std::move(solver));
  if (self.cache.size() >= kMaxCachedLaunches) self.cache.clear();
  self.cache[key] = outcome;
  return outcome;
}

}  // namespace cudamem::proof
