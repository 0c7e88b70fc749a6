// What our Python code calls through ctypes, beside <cudamem.h>. It is installed with the runtime.
#pragma once

#include <cstddef>
#include <cstdint>

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" {

// See core::setPtxOfCubins and core::setOriginOf.
void __cudamem_python_set_ptx(const char* ptx);
void __cudamem_python_set_origin(const char* generatedFile, uint32_t generatedLine,
                                 const char* file, uint32_t line);

// Like cudamem_pool_alloc, for a block of "CuPy" or "RMM".
void __cudamem_python_mark(const char* framework, const void* block, size_t sizeBytes);
// For a block that the pool may hand out unseen from now on.
void __cudamem_python_unmark(const void* block);

// Follows PyTorch's caching allocator, which must be initialised. The numbers are those of two of
// its virtual functions, and `wrapStream` is c10::cuda::getStreamFromExternal.
void __cudamem_python_follow_torch(void* allocator, uint32_t recordStreamSlot,
                                   uint32_t attachTrackerSlot, void* wrapStream);

// See Reporter::takeNews. The text lasts until the thread's next call.
const char* __cudamem_python_take_news();
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
