#include "intercept/handlers/copy_check.h"

namespace cudamem::intercept {
namespace {

template <class Params>
std::optional<Copy> copyOfVolumes(const Params& params) {
  // With an array on either side, widths count its elements, whose size we do not know.
  if (params.srcArray != nullptr || params.dstArray != nullptr) return std::nullopt;
  return Copy{regionOf(params.dstPtr, params.dstPos, params.extent),
              regionOf(params.srcPtr, params.srcPos, params.extent)};
}

template <class Params>
Copy copyOfRows(const Params& params) {
  const auto side = [&](CUmemorytype type, const void* host, CUdeviceptr device, size_t x, size_t y,
                        size_t pitchBytes) {
    if (type == CU_MEMORYTYPE_ARRAY) return Region{};
    return Region{type == CU_MEMORYTYPE_HOST ? toAddress(host) : device, x + y * pitchBytes,
                  params.WidthInBytes, params.Height, pitchBytes};
  };
  Copy copy{side(params.dstMemoryType, params.dstHost, params.dstDevice, params.dstXInBytes,
                 params.dstY, params.dstPitch),
            side(params.srcMemoryType, params.srcHost, params.srcDevice, params.srcXInBytes,
                 params.srcY, params.srcPitch)};
  if constexpr (requires { params.Depth; }) {
    const auto addLayers = [&](Region& region, size_t rows, size_t z) {
      region.depth = params.Depth;
      region.layerPitchBytes = region.pitchBytes * rows;
      region.offsetBytes += z * region.layerPitchBytes;
    };
    addLayers(copy.to, params.dstHeight, params.dstZ);
    addLayers(copy.from, params.srcHeight, params.srcZ);
  }
  return copy;
}

template <class Operation>
std::optional<Copy> copyInBatch(const Operation& operation) {
  static_assert(int{cudaMemcpyOperandTypePointer} == int{CU_MEMCPY_OPERAND_TYPE_POINTER});
  const auto isPointer = [](const auto& operand) {
    return static_cast<int>(operand.type) == cudaMemcpyOperandTypePointer;
  };
  if (!isPointer(operation.src) || !isPointer(operation.dst)) return std::nullopt;
  const auto& extent = operation.extent;
  // A length of zero means that the rows or the layers are packed.
  const auto side = [&](const auto& operand) {
    const uint64_t pitchBytes = operand.rowLength != 0 ? operand.rowLength : extent.width;
    const uint64_t rows = operand.layerHeight != 0 ? operand.layerHeight : extent.height;
    return Region{toAddress(operand.ptr), 0, extent.width, extent.height, pitchBytes, extent.depth,
                  pitchBytes * rows};
  };
  return Copy{side(operation.dst.op.ptr), side(operation.src.op.ptr)};
}

template <class Params>
Copy setOfElements(const Params& params) {
  return setOf(
      {toAddress(params.dst), 0, params.width * params.elementSize, params.height, params.pitch});
}

template <class Params>
std::optional<Copy> copyInNode(const Params& params) {
  static_assert(int{cudaGraphNodeTypeMemcpy} == int{CU_GRAPH_NODE_TYPE_MEMCPY} &&
                int{cudaGraphNodeTypeMemset} == int{CU_GRAPH_NODE_TYPE_MEMSET});
  const int type = params.type;
  if (type == cudaGraphNodeTypeMemset) return setOfElements(params.memset);
  return type == cudaGraphNodeTypeMemcpy ? copyOf(params.memcpy.copyParams) : std::nullopt;
}

}  // namespace

Region regionOf(const cudaPitchedPtr& memory, const cudaPos& at, const cudaExtent& extent) {
  const uint64_t layerBytes = memory.pitch * memory.ysize;
  return {toAddress(memory.ptr),
          at.x + at.y * memory.pitch + at.z * layerBytes,
          extent.width,
          extent.height,
          memory.pitch,
          extent.depth,
          layerBytes};
}

std::optional<Copy> copyOf(const cudaMemcpy3DParms& params) {
  std::optional<Copy> copy = copyOfVolumes(params);
  if (copy) copy->direction = directionAmong(copy->direction, params.kind);
  return copy;
}

std::optional<Copy> copyOf(const cudaMemcpy3DPeerParms& params) { return copyOfVolumes(params); }
std::optional<Copy> copyOf(const cudaMemcpy3DBatchOp& params) { return copyInBatch(params); }
std::optional<Copy> copyOf(const cudaMemsetParams& params) { return setOfElements(params); }
std::optional<Copy> copyOf(const cudaGraphNodeParams& params) { return copyInNode(params); }
std::optional<Copy> copyOf(const CUDA_MEMCPY2D& params) { return copyOfRows(params); }
std::optional<Copy> copyOf(const CUDA_MEMCPY3D& params) { return copyOfRows(params); }
std::optional<Copy> copyOf(const CUDA_MEMCPY3D_PEER& params) { return copyOfRows(params); }
std::optional<Copy> copyOf(const CUDA_MEMCPY3D_BATCH_OP& params) { return copyInBatch(params); }
std::optional<Copy> copyOf(const CUDA_MEMSET_NODE_PARAMS& params) { return setOfElements(params); }
std::optional<Copy> copyOf(const CUgraphNodeParams& params) { return copyInNode(params); }

}  // namespace cudamem::intercept
