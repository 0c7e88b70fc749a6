// The few things that the device library needs from the machine. The CPU backend supplies each.
#pragma once

#include <cstdint>

#include "abi/records.h"
#include "device/table_lookup.h"

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" {
// The pass defines both in each module that it links this library into.
extern __attribute__((device)) uint64_t __cudamem_state;
uint64_t __cudamem_module_id();
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

namespace cudamem::device {

// Says that an address is in global memory, which spares the generic form's registers.
template <class T>
inline T& global(uint64_t address) {
  using GlobalPointer = __attribute__((address_space(1))) T*;
  return *(T*)reinterpret_cast<GlobalPointer>(address);  // NOLINT: only a C cast changes the space.
}

// From the array at `offsetBytes` from `base`, in fewer instructions than LLVM would choose.
template <class T>
inline T loadElement(uint64_t base, uint32_t offsetBytes, uint32_t index) {
  uint64_t address = 0;
  asm("mad.wide.u32 %0, %1, %2, %3;" : "=l"(address) : "r"(index), "n"(sizeof(T)), "l"(base));
  if constexpr (sizeof(T) == 2 * sizeof(uint64_t)) {
    uint64_t words[2] = {};
    asm("ld.global.v2.u64 {%0, %1}, [%2];"
        : "=l"(words[0]), "=l"(words[1])
        : "l"(address + offsetBytes));
    return __builtin_bit_cast(T, words);
  } else {
    return global<const T>(address + offsetBytes);
  }
}

// Null in an image that the runtime has not seen; it then behaves as if it were not checked.
inline abi::State* state() {
  return __cudamem_state == 0 ? nullptr : &global<abi::State>(__cudamem_state);
}

inline abi::Handle ownHandle(uint32_t index) {
  return abi::makeHandle(__cudamem_module_id(), index);
}

template <class T>
inline T readFresh(const T& place) {
  return *static_cast<const volatile T*>(&place);
}

template <class T>
inline void writeThrough(T& place, T value) {
  *static_cast<volatile T*>(&place) = value;
}

template <class T>
inline T fetchAdd(T& place, T amount) {
  return __atomic_fetch_add(&place, amount, __ATOMIC_RELAXED);
}

// Returns what was there.
template <class T>
inline T compareAndSwap(T& place, T expected, T desired) {
  __atomic_compare_exchange_n(&place, &expected, desired, false, __ATOMIC_RELAXED,
                              __ATOMIC_RELAXED);
  return expected;
}

inline void fenceDevice() { __nvvm_membar_gl(); }
inline void fenceSystem() { __nvvm_membar_sys(); }

inline bool isShared(uint64_t address) { return __nvvm_isspacep_shared(at<void>(address)); }
inline bool isLocal(uint64_t address) { return __nvvm_isspacep_local(at<void>(address)); }

inline uint64_t nanoseconds() { return __nvvm_read_ptx_sreg_globaltimer(); }

inline uint64_t gridId() {
  uint64_t id = 0;
  asm volatile("mov.u64 %0, %%gridid;" : "=l"(id));
  return id;
}

inline uint32_t threadsInBlock() {
  return __nvvm_read_ptx_sreg_ntid_x() * __nvvm_read_ptx_sreg_ntid_y() *
         __nvvm_read_ptx_sreg_ntid_z();
}

inline uint32_t threadNumber() {
  const uint32_t row =
      __nvvm_read_ptx_sreg_tid_z() * __nvvm_read_ptx_sreg_ntid_y() + __nvvm_read_ptx_sreg_tid_y();
  return row * __nvvm_read_ptx_sreg_ntid_x() + __nvvm_read_ptx_sreg_tid_x();
}

inline uint64_t blockNumber() {
  const uint64_t row = uint64_t{static_cast<uint32_t>(__nvvm_read_ptx_sreg_ctaid_z())} *
                           __nvvm_read_ptx_sreg_nctaid_y() +
                       __nvvm_read_ptx_sreg_ctaid_y();
  return row * __nvvm_read_ptx_sreg_nctaid_x() + __nvvm_read_ptx_sreg_ctaid_x();
}

inline void breakpoint() { asm volatile("brkpt;"); }

// A thread that has exited counts as arrived at every barrier and warp operation.
inline void exitThread() { asm volatile("exit;"); }

inline void describeThread(abi::Record& record) {
  record.thread[0] = __nvvm_read_ptx_sreg_tid_x();
  record.thread[1] = __nvvm_read_ptx_sreg_tid_y();
  record.thread[2] = __nvvm_read_ptx_sreg_tid_z();
  record.block[0] = __nvvm_read_ptx_sreg_ctaid_x();
  record.block[1] = __nvvm_read_ptx_sreg_ctaid_y();
  record.block[2] = __nvvm_read_ptx_sreg_ctaid_z();
  record.blockDim[0] = __nvvm_read_ptx_sreg_ntid_x();
  record.blockDim[1] = __nvvm_read_ptx_sreg_ntid_y();
  record.blockDim[2] = __nvvm_read_ptx_sreg_ntid_z();
  record.gridDim[0] = __nvvm_read_ptx_sreg_nctaid_x();
  record.gridDim[1] = __nvvm_read_ptx_sreg_nctaid_y();
  record.gridDim[2] = __nvvm_read_ptx_sreg_nctaid_z();
}

}  // namespace cudamem::device
