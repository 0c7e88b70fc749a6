// Short kernels for tests, in IR with a few abbreviations.
#pragma once

#include <llvm/IR/LLVMContext.h>
#include <llvm/IR/Module.h>

#include <memory>
#include <string>
#include <vector>

#include "planned_kernel.h"

namespace cudamem::test {

// A module with the kernel @k. The body may use these i32 values:
//   %tid %ntid %bid %nbid  threadIdx.x, blockDim.x, blockIdx.x and gridDim.x
//   %x %y %stride          the thread's place in the grid, and the grid's width in threads
// the arrays @tile (64 ints) and @dynamic in shared memory, the last block %done, and these lines:
//   touch BASE[INDEX]      stores an int at a signed 32-bit index
//   only COMPARISON        goes to %done unless, for example, "slt i32 %x, %n"
//   loop NAME = START by STEP {   ...   } while PREDICATE LIMIT
//                          a rotated loop without the test in front, which compares NAME.next;
//                          STEP is an operation and its second operand, such as "add nsw 4"
std::string kernelText(const std::string& parameters, const std::string& body,
                       const std::string& attributes = "");

class TestKernel {
 public:
  TestKernel(const std::string& parameters, const std::string& body,
             const std::string& attributes = "");

  PlannedKernel* operator->() { return &planned_; }

  // "fails", or each root's reach in bytes, as in "[0,40) none [-4,8)".
  std::string reach(const proof::LaunchShape& shape, const std::vector<Argument>& arguments);

 private:
  llvm::LLVMContext context_;
  std::unique_ptr<llvm::Module> module_;
  PlannedKernel planned_;
};

inline constexpr int64_t kPointer = 0x7f0000000000;

inline proof::LaunchShape shape(uint32_t blocks, uint32_t threads, uint32_t sharedBytes = 0) {
  return {.grid = {blocks, 1, 1}, .block = {threads, 1, 1}, .dynamicSharedBytes = sharedBytes};
}

}  // namespace cudamem::test
