// What thread block clusters need and clang lacks. The driver includes it in every CUDA source.
#pragma once
#pragma clang system_header

// Cooperative groups offer clusters only to nvcc unless they are told this.
#if defined(__CUDA__) && !defined(_CG_CLUSTER_INTRINSICS_AVAILABLE)
#define _CG_CLUSTER_INTRINSICS_AVAILABLE 1
#endif

// Clang accepts the attribute and drops it, so the plugin has to be told.
#if defined(__CUDA__) && defined(__cluster_dims__)
#undef __cluster_dims__
#ifdef __CUDA_ARCH__
#define __cluster_dims__(...) __attribute__((annotate("cudamem.cluster_dims", ##__VA_ARGS__)))
#else
#define __cluster_dims__(...)
#endif
#endif
