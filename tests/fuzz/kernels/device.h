// The generated kernels, as ordinary CUDA.
#pragma once

#include "scalars.h"

namespace device {

using In = const int*;
using Out = int*;
using Table = const In*;

__constant__ __align__(16) int constants[kTileWords];
__device__ __align__(16) int globals[kTileWords];

// Some pointers arrive inside a struct.
struct Bundle {
  In in2;
  Out out2;
  Scalars scalars;
  int dynamicWords;
};

using Kernel = void (*)(In, Table, Out, Out, unsigned*, Bundle);

template <auto first, auto second>
__global__ void run(In in, Table table, Out out, Out sums, unsigned* results, Bundle bundle) {
  __shared__ __align__(16) int tile[kTileWords];
  extern __shared__ __align__(16) int dynamic[];
  const int threads = blockDim.x * blockDim.y;
  const int thread = threadIdx.y * blockDim.x + threadIdx.x;
  for (int i = thread; i < kTileWords; i += threads) tile[i] = i % 5;
  for (int i = thread; i < bundle.dynamicWords; i += threads) dynamic[i] = i % 5;
  int local[kLocalWords] = {1, 0, 3, 2, 5, 4, 7, 6};
  unsigned acc = 0;
  __syncthreads();
  first(in, bundle.in2, table, out, bundle.out2, sums, tile, dynamic, local, bundle.scalars, acc);
  __syncthreads();
  second(in, bundle.in2, table, out, bundle.out2, sums, tile, dynamic, local, bundle.scalars, acc);
  // This keeps the stores to these alive.
  acc += tile[thread % kTileWords] + dynamic[thread % bundle.dynamicWords] +
         local[thread % kLocalWords];
  results[blockIdx.x * threads + thread] = acc;
}

// Takes its buffers from the table, and adds to its result what `run` finds in untouched memory.
template <auto first, auto second, bool hasBarrier>
__device__ inline void batched(Table table, unsigned* results, const Bundle& bundle) {
  const In in = table[0], in2 = table[1];
  const Out out = const_cast<Out>(table[2]), out2 = const_cast<Out>(table[3]);
  const Out sums = const_cast<Out>(table[4]);
  const int thread = threadIdx.y * blockDim.x + threadIdx.x;
  unsigned acc = 0;
  first(in, in2, table, out, out2, sums, nullptr, nullptr, nullptr, bundle.scalars, acc);
  if (hasBarrier) __syncthreads();
  second(in, in2, table, out, out2, sums, nullptr, nullptr, nullptr, bundle.scalars, acc);
  acc += thread % kTileWords % 5 + thread % bundle.dynamicWords % 5 + (thread % kLocalWords ^ 1);
  results[blockIdx.x * blockDim.x * blockDim.y + thread] = acc;
}

template <auto first, auto second>
__global__ void runBatched(In, Table table, Out, Out, unsigned* results, Bundle bundle) {
  batched<first, second, false>(table, results, bundle);
}

template <auto first, auto second>
__global__ void runBatchedWithBarrier(In, Table table, Out, Out, unsigned* results, Bundle bundle) {
  batched<first, second, true>(table, results, bundle);
}

#define PHASE __device__ inline
#define HELPER __device__ __noinline__
#define LOAD(type, pointer, index) digest(reinterpret_cast<const type*>(pointer)[index])
#define STORE(type, pointer, index) reinterpret_cast<type*>(pointer)[index] = stored<type>()
#define ADD(pointer, index, value) atomicAdd((pointer) + (index), value)
#include "kernels.inc"
#undef PHASE
#undef HELPER
#undef LOAD
#undef STORE
#undef ADD

#define KERNEL(name, launcher) launcher<name::first, name::second>,
inline const Kernel kKernels[] = {ALL_KERNELS};
#undef KERNEL

}  // namespace device
