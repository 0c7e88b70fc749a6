#include "cuda/context_ids.h"

#include <map>
#include <mutex>

namespace cudamem::cuda {
namespace {

ContextOfWork identifyCurrent(const Driver& driver, core::ContextId id) {
  static std::mutex mutex;
  static auto& known = *new std::map<core::ContextId, ContextOfWork>;  // Needed until the very end.
  const std::lock_guard lock(mutex);
  const auto [entry, isNew] = known.try_emplace(id, ContextOfWork{nullptr, id, id});
  if (!isNew) return entry->second;
  driver.cuCtxGetCurrent(&entry->second.owner);
  // Only a stream can be asked for both contexts.
  const RelaxedCapture relaxed(driver);
  CUstream stream = nullptr;
  if (driver.cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING) == CUDA_SUCCESS) {
    if (const ContextOfWork found = contextOfStream(driver, stream); found.ownerId != 0) {
      entry->second = found;
    }
    driver.cuStreamDestroy(stream);
  }
  return entry->second;
}

}  // namespace

core::ContextId idOfContext(const Driver& driver, CUcontext context) {
  unsigned long long id = 0;
  return driver.cuCtxGetId(context, &id) == CUDA_SUCCESS ? id + 1 : 0;
}

ContextOfWork currentContextOfWork(const Driver& driver) {
  constinit static thread_local ContextOfWork last;
  // A call that fails would show in a debugger as the program's.
  CUcontext context = nullptr;
  if (last.scope == 0 && driver.cuCtxGetCurrent(&context) == CUDA_SUCCESS && context == nullptr) {
    return last;
  }
  unsigned long long id = 0;
  const CUresult result = driver.cuCtxGetId(nullptr, &id);
  if (result == CUDA_SUCCESS) {
    if (id + 1 != last.scope) last = identifyCurrent(driver, id + 1);
  } else if (!core::isSticky(result)) {  // One that a kernel has killed may refuse to give its id.
    last = {};
  }
  return last;
}

ContextOfWork contextOfStream(const Driver& driver, CUstream stream) {
  ContextOfWork found;
  CUgreenCtx green = nullptr;
  if (driver.cuStreamGetCtx_v2(stream, &found.owner, &green) != CUDA_SUCCESS) return {};
  found.scope = found.ownerId = idOfContext(driver, found.owner);
  CUcontext context = nullptr;
  if (green != nullptr && driver.cuCtxFromGreenCtx(&context, green) == CUDA_SUCCESS) {
    found.scope = idOfContext(driver, context);
  }
  return found;
}

}  // namespace cudamem::cuda
