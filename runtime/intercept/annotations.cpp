// What programs tell us about their own allocators, through <cudamem.h> and NVTX.
#define __SANITIZE_CUDAMEM__  // NOLINT(bugprone-reserved-identifier)
#pragma GCC visibility push(default)
#include "include/cudamem.h"
#pragma GCC visibility pop

#include <nvtx3/nvToolsExtMem.h>

#include "core/align.h"
#include "intercept/guarded.h"
#include "intercept/lifecycle.h"

namespace cudamem::intercept {
namespace {

using core::addressOf;
using core::PoolMarks;

// A pool's memory comes from CUDA, so if we have not started it is host memory, or another's.
template <class Use>
void withMarks(Use use) {
  guarded([&] {
    if (core::Sanitizer* running = sanitizerIfCudaIsUp()) use(running->marks);
  });
}

template <class Count>
unsigned long long countAfterWait(Count count) {
  return guarded([&]() -> unsigned long long {
    core::Sanitizer* running = sanitizerIfStarted();
    if (running == nullptr) return 0;
    running->catchUp();
    return (running->process.reporter.*count)();
  });
}

// NVTX's arrays give their own element size, so that they can grow.
template <class Element, class Visit>
void forEachElement(const void* elements, size_t count, size_t elementBytes, Visit visit) {
  if (elements == nullptr || elementBytes < sizeof(Element)) return;
  for (size_t i = 0; i < count; ++i) {
    visit(*reinterpret_cast<const Element*>(static_cast<const std::byte*>(elements) +
                                            i * elementBytes),
          i);
  }
}

// NVTX_MEM_HEAP_HANDLE_NO_TOOL, whose own definition does not compile as C++.
nvtxMemHeapHandle_t noHeap() { return reinterpret_cast<nvtxMemHeapHandle_t>(intptr_t{-1}); }

// A heap's handle points to its range, and a region's is its address.
nvtxMemHeapHandle_t registerHeap(nvtxDomainHandle_t /*domain*/, const nvtxMemHeapDesc_t* heap) {
  if (heap == nullptr || heap->type != NVTX_MEM_TYPE_VIRTUAL_ADDRESS ||
      heap->typeSpecificDesc == nullptr) {
    return noHeap();
  }
  const auto& range = *static_cast<const nvtxMemVirtualRangeDesc_t*>(heap->typeSpecificDesc);
  return guarded([&] {
    return reinterpret_cast<nvtxMemHeapHandle_t>(
        new abi::AddressRange{addressOf(range.ptr), addressOf(range.ptr) + range.size});
  });
}

void resetHeap(nvtxDomainHandle_t /*domain*/, nvtxMemHeapHandle_t heap) {
  if (heap == noHeap()) return;
  const abi::AddressRange range = heap != nullptr ? *reinterpret_cast<abi::AddressRange*>(heap)
                                                  : abi::AddressRange{0, ~uint64_t{0}};
  withMarks([&](PoolMarks& marks) { marks.clear(range); });
}

void unregisterHeap(nvtxDomainHandle_t domain, nvtxMemHeapHandle_t heap) {
  if (heap == nullptr || heap == noHeap()) return;
  resetHeap(domain, heap);
  delete reinterpret_cast<abi::AddressRange*>(heap);
}

void registerRegions(nvtxDomainHandle_t /*domain*/, const nvtxMemRegionsRegisterBatch_t* batch) {
  if (batch == nullptr || batch->regionType != NVTX_MEM_TYPE_VIRTUAL_ADDRESS) return;
  forEachElement<nvtxMemVirtualRangeDesc_t>(
      batch->regionDescElements, batch->regionCount, batch->regionDescElementSize,
      [&](const nvtxMemVirtualRangeDesc_t& range, size_t index) {
        withMarks([&](PoolMarks& marks) {
          marks.mark("nvtxMemRegionsRegister", addressOf(range.ptr), range.size);
        });
        if (batch->regionHandleElementsOut == nullptr) return;
        batch->regionHandleElementsOut[index] =
            static_cast<nvtxMemRegionHandle_t>(const_cast<void*>(range.ptr));
      });
}

void resizeRegions(nvtxDomainHandle_t /*domain*/, const nvtxMemRegionsResizeBatch_t* batch) {
  if (batch == nullptr || batch->regionType != NVTX_MEM_TYPE_VIRTUAL_ADDRESS) return;
  forEachElement<nvtxMemVirtualRangeDesc_t>(
      batch->regionDescElements, batch->regionDescCount, batch->regionDescElementSize,
      [&](const nvtxMemVirtualRangeDesc_t& range, size_t) {
        withMarks([&](PoolMarks& marks) {
          marks.mark("nvtxMemRegionsResize", addressOf(range.ptr), range.size);
        });
      });
}

void unregisterRegions(nvtxDomainHandle_t /*domain*/,
                       const nvtxMemRegionsUnregisterBatch_t* batch) {
  if (batch == nullptr) return;
  forEachElement<nvtxMemRegionRef_t>(batch->refElements, batch->refCount, batch->refElementSize,
                                     [&](nvtxMemRegionRef_t region, size_t) {
                                       withMarks([&](PoolMarks& marks) {
                                         marks.release("nvtxMemRegionsUnregister",
                                                       addressOf(region.pointer));
                                       });
                                     });
}

void nameRegions(nvtxDomainHandle_t /*domain*/, const nvtxMemRegionsNameBatch_t* batch) {
  if (batch == nullptr) return;
  forEachElement<nvtxMemRegionNameDesc_t>(
      batch->regionElements, batch->regionCount, batch->regionElementSize,
      [&](const nvtxMemRegionNameDesc_t& label, size_t) {
        if (label.nameType != NVTX_MESSAGE_TYPE_ASCII || label.name.ascii == nullptr) return;
        withMarks([&](PoolMarks& marks) {
          marks.setName(addressOf(label.region.pointer), label.name.ascii);
        });
      });
}

}  // namespace
}  // namespace cudamem::intercept

using namespace cudamem::intercept;

void cudamem_pool_alloc(const void* ptr, size_t size) {
  cudamem_pool_alloc_named(ptr, size, nullptr);
}

void cudamem_pool_alloc_named(const void* ptr, size_t size, const char* name) {
  withMarks([&](PoolMarks& marks) {
    marks.mark("cudamem_pool_alloc", addressOf(ptr), size);
    if (name != nullptr && size != 0) marks.setName(addressOf(ptr), name);
  });
}

void cudamem_pool_free(const void* ptr) {
  withMarks([&](PoolMarks& marks) { marks.release("cudamem_pool_free", addressOf(ptr)); });
}

unsigned long long cudamem_finding_count() {
  return countAfterWait(&cudamem::core::Reporter::distinctCount);
}
unsigned long long cudamem_fault_count() {
  return countAfterWait(&cudamem::core::Reporter::totalCount);
}

// NVTX finds this through NVTX_INJECTION64_PATH, once in each library that uses it.
extern "C" __attribute__((visibility("default"))) int
InitializeInjectionNvtxExtension(  // NOLINT(readability-identifier-naming)
    nvtxExtModuleInfo_t* module) {
  if (module->moduleId != NVTX_EXT_MODULEID_MEM || module->compatId != NVTX_EXT_COMPATID_MEM ||
      module->segmentsCount == 0 ||
      module->segments->slotCount <= NVTX3EXT_CBID_nvtxMemRegionsName) {
    return 1;
  }
  const auto set = [&](size_t slot, auto* function) {
    module->segments->functionSlots[slot] = reinterpret_cast<intptr_t>(function);
  };
  set(NVTX3EXT_CBID_nvtxMemHeapRegister, registerHeap);
  set(NVTX3EXT_CBID_nvtxMemHeapUnregister, unregisterHeap);
  set(NVTX3EXT_CBID_nvtxMemHeapReset, resetHeap);
  set(NVTX3EXT_CBID_nvtxMemRegionsRegister, registerRegions);
  set(NVTX3EXT_CBID_nvtxMemRegionsResize, resizeRegions);
  set(NVTX3EXT_CBID_nvtxMemRegionsUnregister, unregisterRegions);
  set(NVTX3EXT_CBID_nvtxMemRegionsName, nameRegions);
  return 1;
}
