// What allocators tell us through NVTX's memory extension.

#include <nvtx3/nvToolsExtMem.h>

#include <map>
#include <mutex>
#include <set>
#include <vector>

#include "intercept/routes/with_marks.h"
#include "support/align.h"

namespace cudamem::intercept {
namespace {

using core::addressOf;
using core::PoolMarks;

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

// The handle of a heap or a region is its address, which programs may also use in its place.
struct Heaps {
  struct Heap {
    uint64_t end;
    bool isLayout;  // Its regions only describe it, and all of it may be used.
  };

  std::mutex mutex;
  std::multimap<uint64_t, Heap> byBase;  // Of two with one base, the later lies in the earlier.
  std::map<uint64_t, uint64_t> heapOfRegion;
  std::multiset<uint64_t> layoutRegions;

  auto find(uint64_t base) {
    const auto [first, last] = byBase.equal_range(base);
    return first != last ? std::prev(last) : byBase.end();
  }
};

void withHeaps(core::FunctionRef<void(Heaps&)> use) {
  static Heaps& heaps = *new Heaps;  // Needed until the very end.
  guarded([&] {
    const std::lock_guard lock(heaps.mutex);
    use(heaps);
  });
}

nvtxMemHeapHandle_t registerHeap(nvtxDomainHandle_t /*domain*/, const nvtxMemHeapDesc_t* heap) {
  if (heap == nullptr || heap->type != NVTX_MEM_TYPE_VIRTUAL_ADDRESS ||
      heap->typeSpecificDesc == nullptr) {
    return noHeap();
  }
  const auto& range = *static_cast<const nvtxMemVirtualRangeDesc_t*>(heap->typeSpecificDesc);
  withHeaps([&](Heaps& heaps) {
    heaps.byBase.insert(
        {addressOf(range.ptr),
         {addressOf(range.ptr) + range.size, heap->usage == NVTX_MEM_HEAP_USAGE_TYPE_LAYOUT}});
  });
  return static_cast<nvtxMemHeapHandle_t>(const_cast<void*>(range.ptr));
}

// Forgets the heap's regions, and returns those that have marks. Null is the heap of the process.
std::vector<uint64_t> takeRegions(Heaps& heaps, uint64_t handle) {
  const auto heap = heaps.find(handle);
  if (heap == heaps.byBase.end() && handle != 0) return {};
  const uint64_t end = handle != 0 ? heap->second.end : ~uint64_t{0};
  std::vector<uint64_t> regions;
  if (handle != 0 && heap->second.isLayout) {
    heaps.layoutRegions.erase(heaps.layoutRegions.lower_bound(handle),
                              heaps.layoutRegions.lower_bound(end));
    return regions;
  }
  for (auto it = heaps.heapOfRegion.lower_bound(handle);
       it != heaps.heapOfRegion.end() && it->first < end;) {
    const auto [region, owner] = *it++;
    if (owner != handle) continue;
    regions.push_back(region);
    heaps.heapOfRegion.erase(region);
  }
  return regions;
}

void resetHeap(nvtxDomainHandle_t /*domain*/, nvtxMemHeapHandle_t handle) {
  withHeaps([&](Heaps& heaps) {
    for (const uint64_t region : takeRegions(heaps, addressOf(handle))) {
      withMarks([&](PoolMarks& marks) { marks.release("nvtxMemHeapReset", region); });
    }
  });
}

void unregisterHeap(nvtxDomainHandle_t /*domain*/, nvtxMemHeapHandle_t handle) {
  withHeaps([&](Heaps& heaps) {
    const auto heap = heaps.find(addressOf(handle));
    if (heap == heaps.byBase.end()) return;
    takeRegions(heaps, heap->first);
    if (!heap->second.isLayout) {
      withMarks([&](PoolMarks& marks) { marks.clear({heap->first, heap->second.end}); });
    }
    heaps.byBase.erase(heap);
  });
}

void registerRegions(nvtxDomainHandle_t /*domain*/, const nvtxMemRegionsRegisterBatch_t* batch) {
  if (batch == nullptr || batch->regionType != NVTX_MEM_TYPE_VIRTUAL_ADDRESS) return;
  const auto add = [&](Heaps& heaps, const nvtxMemVirtualRangeDesc_t& range) {
    const uint64_t base = addressOf(range.ptr);
    const auto heap = heaps.find(addressOf(batch->heap));
    if (heap != heaps.byBase.end() && heap->second.isLayout) {
      heaps.layoutRegions.insert(base);
      return;
    }
    heaps.heapOfRegion[base] = addressOf(batch->heap);
    withMarks([&](PoolMarks& marks) { marks.mark("nvtxMemRegionsRegister", base, range.size); });
  };
  forEachElement<nvtxMemVirtualRangeDesc_t>(
      batch->regionDescElements, batch->regionCount, batch->regionDescElementSize,
      [&](const nvtxMemVirtualRangeDesc_t& range, size_t index) {
        withHeaps([&](Heaps& heaps) { add(heaps, range); });
        if (batch->regionHandleElementsOut == nullptr) return;
        batch->regionHandleElementsOut[index] =
            static_cast<nvtxMemRegionHandle_t>(const_cast<void*>(range.ptr));
      });
}

void resizeRegions(nvtxDomainHandle_t /*domain*/, const nvtxMemRegionsResizeBatch_t* batch) {
  if (batch == nullptr || batch->regionType != NVTX_MEM_TYPE_VIRTUAL_ADDRESS) return;
  const auto resize = [](const nvtxMemVirtualRangeDesc_t& range, size_t /*index*/) {
    withHeaps([&](Heaps& heaps) {
      if (heaps.layoutRegions.contains(addressOf(range.ptr))) return;
      withMarks([&](PoolMarks& marks) {
        marks.mark("nvtxMemRegionsResize", addressOf(range.ptr), range.size);
      });
    });
  };
  forEachElement<nvtxMemVirtualRangeDesc_t>(batch->regionDescElements, batch->regionDescCount,
                                            batch->regionDescElementSize, resize);
}

void unregisterRegions(nvtxDomainHandle_t /*domain*/,
                       const nvtxMemRegionsUnregisterBatch_t* batch) {
  if (batch == nullptr) return;
  const auto remove = [](nvtxMemRegionRef_t region, size_t /*index*/) {
    const uint64_t base = addressOf(region.pointer);
    withHeaps([&](Heaps& heaps) {
      if (heaps.layoutRegions.extract(base)) return;
      heaps.heapOfRegion.erase(base);
      withMarks([&](PoolMarks& marks) { marks.release("nvtxMemRegionsUnregister", base); });
    });
  };
  forEachElement<nvtxMemRegionRef_t>(batch->refElements, batch->refCount, batch->refElementSize,
                                     remove);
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
