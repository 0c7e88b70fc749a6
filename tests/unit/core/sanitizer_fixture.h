// Plays the program, and its device code, to a Sanitizer on the fake backend.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "core/sanitizer.h"
#include "device/table_lookup.h"
#include "fake_backend.h"
#include "proof/program.h"
#include "report/finding_json.h"

namespace cudamem::test {

using testing::HasSubstr;

inline constexpr uint64_t kModuleId = 0xab;
inline constexpr uint32_t kKernelId = 7;
inline constexpr StreamHandle kStreamA = 0xa0;
inline constexpr StreamHandle kStreamB = 0xb0;

// The image has one kernel, fill(int* out), which writes out[threadIdx.x] at demo.cu:17.
class SanitizerTest : public testing::Test {
 protected:
  struct Launched {
    Status status = kSuccess;
    std::string variant;  // "own", "plain", "lean" or "full".
    abi::LaunchHeader header{};
    abi::Bounds bounds{};
  };

  SanitizerTest() { defineKernel(abi::kProofCoversAll); }
  ~SanitizerTest() override {
    std::filesystem::remove(jsonPath_);
    std::filesystem::remove(logPath_);
  }

  void defineKernel(uint32_t flags, uint32_t moduleFlags = 0, uint16_t rootFlags = 0) {
    for (const char* name :
         {"fill", "fill__cudamem_plain_ab", "fill__cudamem_lean_ab", "fill__cudamem_full_ab"}) {
      backend.functions[name] = {.registers = 32};
    }
    const std::vector<uint8_t> proofBytes = proof::encode(
        {.nodes = {{.op = proof::Op::Shape, .width = 32},
                   {.op = proof::Op::Index, .width = 32, .operands = {0}},
                   {.op = proof::Op::ZExt, .width = 64, .operands = {1}},
                   {.op = proof::Op::Constant, .width = 64, .immediate = 4},
                   {.op = proof::Op::Mul, .width = 64, .operands = {2, 3}}},
         .scopes = {{}},
         .accesses = {
             {.offset = 4, .end = 4, .alignment = 4, .target = {proof::Target::Kind::Root}}}});
    const abi::KernelInfo info{.version = abi::kVersion,
                               .flags = flags | abi::kHasPlain | abi::kHasLean | abi::kHasFull,
                               .moduleId = kModuleId,
                               .kernelId = kKernelId,
                               .paramCount = 1,
                               .rootCount = 1,
                               .proofBytes = static_cast<uint32_t>(proofBytes.size())};
    define("fill__cudamem_info", std::as_bytes(std::span(proofBytes)), info,
           abi::ParamInfo{0, (rootFlags & abi::kRootOfTensorMap) != 0 ? 128U : 8U},
           abi::RootInfo{
               .flags = static_cast<uint16_t>(abi::kRootWritten | abi::kRootUsedByLean | rootFlags),
               .leanAlignment = 4});
    const std::string_view json = R"({"strings": ["/src/demo.cu", "fill"],
        "frames": [[0, 1, 17, 12, 0]], "variables": [], "kernels": [{"id": 7, "name": 1}],
        "sites": [{"frames": [0], "access": 1, "space": 0, "size": 4, "alignment": 4}]})";
    define("__cudamem_module_ab", std::as_bytes(std::span(json)),
           abi::ModuleInfo{abi::kVersion, moduleFlags, 0, static_cast<uint32_t>(json.size())});
    define(abi::kStateSymbol, {}, uint64_t{0});
  }

  // Started on first use, so that a test can set `options` and the backend up before.
  Sanitizer& sanitizer() {
    if (!sanitizer_) {
      sanitizer_.emplace(parseOptions(options + " json=" + jsonPath_ + " log=" + logPath_), backend,
                         [] {});
    }
    return *sanitizer_;
  }

  // A call from main at this line.
  HostCall at(uint32_t line, const char* api, uint32_t flags = 0) {
    callNotes() = {};
    const std::lock_guard lock(mutex_);
    abi::CallSite& site = sites_[{line, flags}];
    if (site.api == nullptr) site = {{"/src/demo.cu", "main", line, 3, flags}, api};
    return {api, Api::Runtime, &site};
  }

  uint64_t allocate(uint64_t sizeBytes, MemoryKind kind = MemoryKind::Device,
                    StreamHandle stream = 0, uint32_t line = 24) {
    uint64_t base = 0;
    sanitizer().allocator.allocate(
        at(line, "cudaMalloc"), {kind, sizeBytes, stream}, [&](uint64_t extraBytes) {
          base = backend.allocate(sizeBytes + extraBytes, kind);
          return Grant{base != 0 ? kSuccess : kOutOfMemory, base, sizeBytes, extraBytes};
        });
    return base;
  }
  uint64_t allocateAsync(uint64_t sizeBytes, StreamHandle stream) {
    return allocate(sizeBytes, MemoryKind::StreamOrdered, stream);
  }

  Status free(uint64_t address, StreamHandle stream = 0, uint32_t line = 30) {
    return sanitizer().allocator.free(
        at(line, "cudaFree"), stream != 0 ? Deallocator::StreamOrdered : Deallocator::Device,
        address, stream, [&](uint64_t real) { return backend.free(real); });
  }

  Launched launch(uint64_t root, uint32_t threads, StreamHandle stream = kLegacyStream) {
    return launch(root, {.shape = {{1, 1, 1}, {threads, 1, 1}, 0}, .stream = stream});
  }
  Launched launch(uint64_t root, LaunchRequest request) {
    void* params[] = {&root};
    request.kernel = &backend.functions.at("fill");
    if (request.params == nullptr) request.params = params;
    Launched launched;
    launched.status = sanitizer().launcher.launch(
        at(25, "cudaLaunchKernel"), request, [&](const void* kernel, void** newParams) {
          const std::string name = backend.findKernel(kernel, Api::Runtime, nullptr)->name;
          launched.variant = name == "fill" ? "own" : name.substr(14, name.size() - 17);
          if (newParams != nullptr) {
            std::memcpy(&launched.header, newParams[1], sizeof launched.header);
            launched.bounds = static_cast<const abi::Bounds*>(newParams[1])[1];
          }
          if (backend.freeBytes < launchNeedsBytes) return backend.lastError = kOutOfMemory;
          if (!refused.contains(launched.variant)) return kSuccess;
          return backend.lastError = kInvalidValue;
        });
    return launched;
  }

  Status synchronize() {
    const Status status =
        sanitizer().waiter.waitForContext([&] { return backend.deviceStatus.load(); });
    if (status != kSuccess) sanitizer().afterFailure(at(40, "cudaDeviceSynchronize"), status);
    return status;
  }

  abi::State& state() {
    uint64_t address = 0;
    std::memcpy(&address, backend.globals.at(abi::kStateSymbol).data(), sizeof address);
    return *device::at<abi::State>(address);
  }

  // The table's entry for a root, as a launch sees it. Zero is a launch that lacks its number.
  abi::Entry owner(uint64_t root, uint32_t launch = 0) {
    return device::ownerFor(device::findNeighbours(state().directory, root), root,
                            {launch, state().oldestLaunch});
  }

  void beginCapture(StreamHandle stream) {
    backend.capturedStream = stream;
    sanitizer().captures.beforeBegin();
    sanitizer().captures.afterBegin(backend.describeStream(stream));
  }

  Status replay(StreamHandle stream, const void* graph = nullptr) {
    return sanitizer().graphs.launch(at(26, "cudaGraphLaunch"), graph, stream,
                                     [] { return kSuccess; });
  }

  // Does what device code does on the first of `count` faults.
  abi::Record& record(const Launched& launched, abi::Fault fault, uint64_t address,
                      uint64_t count = 1) {
    const uint32_t position = state().produced++;
    device::at<abi::Slot>(state().slots)[position % state().slotCount].count = count;
    return device::at<abi::Record>(state().ring)[position % state().ringRecords] = {
               .site = abi::makeHandle(kModuleId, 0),
               .tag = launched.variant == "own" ? abi::makeLaunchTag(kKernelId, 0)
                                                : launched.header.tag,
               .address = address,
               .bounds = launched.bounds,
               .countFloor = std::bit_floor(count),
               .thread = {5, 0, 0},
               .gridDim = {1, 1, 1},
               .blockDim = {32, 1, 1},
               .slot = position % state().slotCount,
               .fault = fault,
               .space = abi::Space::Unknown,
               .ready = position + 1};
  }

  [[nodiscard]] std::vector<Finding> findings() const {
    std::vector<Finding> all;
    std::ifstream file(jsonPath_);
    for (std::string line; std::getline(file, line);) all.push_back(fromJsonLine(line));
    return all;
  }
  [[nodiscard]] Finding onlyFinding() const {
    const std::vector<Finding> all = findings();
    EXPECT_EQ(all.size(), 1U) << text();
    return all.empty() ? Finding{.stack = {{}}} : all.front();
  }
  [[nodiscard]] std::string text() const {
    std::ifstream file(logPath_);
    return {std::istreambuf_iterator<char>(file), {}};
  }

  FakeBackend backend;
  std::string options;
  std::set<std::string> refused;  // Variants that CUDA will not launch.
  uint64_t launchNeedsBytes = 0;

 private:
  template <class... Parts>
  void define(const std::string& name, std::span<const std::byte> tail, const Parts&... parts) {
    std::vector<std::byte>& bytes = backend.globals[name] = {};
    for (const std::span<const std::byte> part :
         {std::span<const std::byte>(std::as_bytes(std::span(&parts, 1)))..., tail}) {
      bytes.insert(bytes.end(), part.begin(), part.end());
    }
  }

  const std::string jsonPath_ =
      testing::TempDir() + "cudamem_" + std::to_string(getpid()) + ".json";
  const std::string logPath_ = jsonPath_ + ".log";
  std::mutex mutex_;
  std::map<std::pair<uint32_t, uint32_t>, abi::CallSite> sites_;
  std::optional<Sanitizer> sanitizer_;
};

}  // namespace cudamem::test
