// Prints what depends on the compiler's defaults, without a GPU. Built twice, with -DSECOND and
// without.
#include <omp.h>

#include <cstdio>

template <class T>
__global__ void apply(T* out) {
  *out = 1;
}

#ifdef SECOND
const void* stubInSecond() { return reinterpret_cast<const void*>(&apply<int>); }
#else
const void* stubInSecond();

int main() {
  int sum = 0, threads = 0, tasks = 0, last = 0;
#pragma omp parallel num_threads(3) reduction(+ : threads)
  {
    ++threads;
#pragma omp for schedule(dynamic, 7) reduction(+ : sum) lastprivate(last)
    for (int i = 0; i < 100; ++i) sum += last = i;
#pragma omp for
    for (int i = 0; i < 10; ++i) {
#pragma omp task
#pragma omp critical
      tasks += i;
    }
  }
  const bool isShared = stubInSecond() == reinterpret_cast<const void*>(&apply<int>);
  std::printf("shared %d, text %s, threads %d, sum %d, last %d, tasks %d, list %d\n", isShared,
              TEXT, threads, sum, last, tasks, __CUDA_ARCH_LIST__);
}
#endif
