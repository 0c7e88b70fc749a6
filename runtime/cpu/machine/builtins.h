// The functions that compiled device code calls. Their operands are integers and pointers only.
#pragma once

#include <cstdint>

#include "cpu/machine/kernel_code.h"
#include "cpu/machine/warp_operation.h"

namespace cudamem::cpu::builtin {

// The same for all device threads that one call of a kernel's entry can see.
Registers* registers();

// These may run other threads of the block. BlockScheduler describes their results.
uint64_t barrier(uint32_t index, uint32_t threads, uint32_t vote, const Place* place);
void arrive(uint32_t index, uint32_t threads);
uint64_t warp(WarpOperation operation, uint32_t mask, uint64_t value, uint32_t laneOperand,
              uint32_t clampOperand, const Place* place);
uint32_t activeMask(const Place* place);
void arriveInCluster();
void waitForCluster();
void yield();
void poll();

// These do not return.
void exitThread();
void trap();
void unsupported(const Place* place);
void assertFail(const char* text, const char* file, uint32_t line, const char* function);

// Ends the context if the bytes are the host's. For accesses that have no check.
void guard(uint64_t address, uint64_t sizeBytes);

uint64_t nanoseconds();
int32_t print(const char* format, const std::byte* arguments);
void* allocate(uint64_t sizeBytes);
void release(void* block);

// An mbarrier object in shared memory. Returns its state before the change.
uint64_t mbarrierInit(uint64_t* object, uint32_t count);
uint64_t mbarrierUpdate(uint64_t* object, uint32_t arrivals, uint32_t dropped, int32_t bytes);
// Whether the phase with this parity is over. A state's parity is its lowest bit. Yields if not.
uint32_t mbarrierTest(const uint64_t* object, uint32_t parity);

}  // namespace cudamem::cpu::builtin
