// Fails the GoogleTest test during which cudamem finds a fault, and lets the suite go on.
//
// Include this header in any one file of the test program. It needs no compiler flag and no
// library, and does nothing in a program without checked code.
#pragma once

#include <dlfcn.h>
#include <gtest/gtest.h>

#include <cstdint>

namespace cudamem {

class TestListener : public testing::EmptyTestEventListener {
 public:
  void OnTestStart(const testing::TestInfo& /*test*/) override { faultsAtStart_ = faultCount(); }

  // GoogleTest ends listeners in reverse order, so its printer sees the failure.
  void OnTestEnd(const testing::TestInfo& test) override {
    const uint64_t faults = faultCount() - faultsAtStart_;
    if (faults == 0) return;
    ADD_FAILURE_AT(test.file(), test.line())
        << "cudamem found " << faults << (faults == 1 ? " fault" : " faults")
        << " during this test. Each is reported once, where it first occurs.";
  }

 private:
  // Waits for the device, and counts repeats too.
  static uint64_t faultCount() {
    void* runtime = dlopen("libcudamem.so", RTLD_LAZY | RTLD_NOLOAD);
    if (runtime == nullptr) return 0;
    const auto count = reinterpret_cast<uint64_t (*)()>(dlsym(runtime, "cudamem_fault_count"));
    const uint64_t faults = count();
    dlclose(runtime);
    return faults;
  }

  uint64_t faultsAtStart_ = 0;
};

// A function's static, so that several files may include this header.
inline bool installTestListener() {
  static const bool kInstalled = [] {
    testing::UnitTest::GetInstance()->listeners().Append(new TestListener);
    return true;
  }();
  return kInstalled;
}

[[maybe_unused]] static const bool kHasTestListener = installTestListener();

}  // namespace cudamem
