// What our Python code tells us of the frameworks. See abi/python.h.

#pragma GCC visibility push(default)
#include "abi/python.h"
#pragma GCC visibility pop

#include "intercept/routes/torch_allocator.h"
#include "intercept/routes/with_marks.h"
#include "report/generated_lines.h"
#include "support/align.h"

using namespace cudamem;

void __cudamem_python_set_ptx(const char* ptx) { core::setPtxOfCubins(ptx); }

void __cudamem_python_set_origin(const char* generatedFile, uint32_t generatedLine,
                                 const char* file, uint32_t line) {
  intercept::guarded([&] { core::setOriginOf({generatedFile, generatedLine}, {file, line}); });
}

void __cudamem_python_mark(const char* framework, const void* block, size_t sizeBytes) {
  intercept::withMarks([&](core::PoolMarks& marks) {
    marks.mark(framework == std::string_view("RMM") ? "RMM" : "CuPy", core::addressOf(block),
               sizeBytes, core::MarkKind::Tensor);
  });
}

void __cudamem_python_unmark(const void* block) {
  intercept::withMarks([&](core::PoolMarks& marks) {
    marks.clear({core::addressOf(block), core::addressOf(block) + 1});
  });
}

void __cudamem_python_follow_torch(void* allocator, uint32_t recordStreamSlot,
                                   uint32_t attachTrackerSlot, void* wrapStream) {
  intercept::followTorchAllocator({allocator, recordStreamSlot, attachTrackerSlot, wrapStream});
}

const char* __cudamem_python_take_news() {
  thread_local std::string text;
  core::Sanitizer* running = intercept::sanitizerIfStarted();
  text = running != nullptr ? intercept::guarded([&] { return running->reporter.takeNews(); }) : "";
  return text.c_str();
}
