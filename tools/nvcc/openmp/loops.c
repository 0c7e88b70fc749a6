// Loops and sections that a team shares. Clang numbers the iterations itself, from zero in steps of
// one, and its bounds include both ends.
#include "adapter.h"

typedef unsigned long long Index;
typedef bool StartLoop(bool isUp, Index start, Index end, Index step, long schedule, Index chunk,
                       Index* chunkStart, Index* chunkEnd, void* reductions, void* memory);
StartLoop GOMP_loop_ull_start, GOMP_loop_ull_ordered_start;
bool GOMP_loop_ull_runtime_next(Index* chunkStart, Index* chunkEnd);
bool GOMP_loop_ull_ordered_runtime_next(Index* chunkStart, Index* chunkEnd);
void GOMP_loop_end_nowait(void);
void GOMP_ordered_start(void);
void GOMP_ordered_end(void);

// libomp's schedules. With `ordered` they are kOrdered more.
enum { kChunked = 33, kStatic, kDynamic, kGuided, kRuntime, kAuto, kOrdered = 32 };
enum { kScheduleBits = 0xFF };  // The rest are modifiers.

typedef struct {
  Index start;
  Index end;
  bool hasLast;  // The thread that has the last iteration sets the `lastprivate` variables.
  Index stride;  // To the thread's next chunk.
} Share;

static Share staticShare(int32_t schedule, Index count, Index chunk) {
  const Index threads = omp_get_num_threads();
  const Index self = omp_get_thread_num();
  if ((schedule & kScheduleBits) == kStatic || chunk == 0 || count == 0) {
    const Index start = startOfPart(count, threads, self);
    const Index end = startOfPart(count, threads, self + 1);
    return (Share){start, end, start < end && end == count, count};
  }
  chunk = smaller(chunk, count);
  const Index chunks = (count - 1) / chunk + 1;
  const Index stride = chunk * smaller(threads, chunks);
  if (self >= chunks) return (Share){count, count, false, stride};
  return (Share){chunk * self, chunk * (self + 1), self == (chunks - 1) % threads, stride};
}

// A loop whose chunks are handed out as it runs.
typedef struct Loop {
  struct Loop* outer;  // An iteration may begin a parallel region of its own.
  Index count;
  Index start;
  Index end;
  bool isOrdered;
  bool hasChunk;
  bool isFresh;  // libgomp gives the first chunk at the start, before clang asks.
} Loop;

static _Thread_local Loop* innermost;

static void beginLoop(int32_t schedule, Index count, Index chunk) {
  enum { kGompRuntime, kGompStatic, kGompDynamic, kGompGuided };
  Loop* loop = malloc(sizeof *loop);
  require(loop != NULL, "no memory for an OpenMP loop");
  schedule &= kScheduleBits;
  *loop = (Loop){innermost, count, .isOrdered = schedule >= kChunked + kOrdered, .isFresh = true};
  innermost = loop;
  if (loop->isOrdered) schedule -= kOrdered;
  const long kind = schedule == kRuntime   ? kGompRuntime
                    : schedule == kDynamic ? kGompDynamic
                    : schedule == kGuided  ? kGompGuided
                                           : kGompStatic;
  if (schedule == kStatic || schedule == kAuto) chunk = 0;
  loop->hasChunk = (loop->isOrdered ? GOMP_loop_ull_ordered_start : GOMP_loop_ull_start)(
      true, 0, count, 1, kind, chunk, &loop->start, &loop->end, NULL, NULL);
}

// Null once the loop is over.
static const Loop* nextChunk(void) {
  Loop* loop = innermost;
  if (!loop->isFresh) {
    loop->hasChunk = loop->isOrdered ? GOMP_loop_ull_ordered_runtime_next(&loop->start, &loop->end)
                                     : GOMP_loop_ull_runtime_next(&loop->start, &loop->end);
  }
  loop->isFresh = false;
  if (loop->hasChunk) return loop;
  GOMP_loop_end_nowait();
  innermost = loop->outer;
  free(loop);
  return NULL;
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define LOOPS_OVER(T, suffix)                                                                  \
  ADAPTER void __kmpc_for_static_init_##suffix(CALLER, int32_t schedule, int32_t* hasLast,     \
                                               T* first, T* last, T* stride,                   \
                                               __attribute__((unused)) T step, T chunk) {      \
    const Share share = staticShare(schedule, *last < *first ? 0 : (Index) * last + 1, chunk); \
    *first = share.start;                                                                      \
    *last = share.end - 1;                                                                     \
    *stride = share.stride;                                                                    \
    *hasLast = share.hasLast;                                                                  \
  }                                                                                            \
  ADAPTER void __kmpc_dispatch_init_##suffix(CALLER, int32_t schedule, T first, T last,        \
                                             __attribute__((unused)) T step, T chunk) {        \
    beginLoop(schedule, last < first ? 0 : (Index)last + 1, chunk);                            \
  }                                                                                            \
  ADAPTER int32_t __kmpc_dispatch_next_##suffix(CALLER, int32_t* hasLast, T* first, T* last,   \
                                                T* stride) {                                   \
    const Loop* loop = nextChunk();                                                            \
    if (loop == NULL) return 0;                                                                \
    *first = loop->start;                                                                      \
    *last = loop->end - 1;                                                                     \
    *stride = 1;                                                                               \
    *hasLast = loop->end == loop->count;                                                       \
    return 1;                                                                                  \
  }                                                                                            \
  ADAPTER void __kmpc_dispatch_fini_##suffix(CALLER) {}
// NOLINTEND(bugprone-macro-parentheses)

LOOPS_OVER(int32_t, 4)
LOOPS_OVER(uint32_t, 4u)
LOOPS_OVER(int64_t, 8)
LOOPS_OVER(uint64_t, 8u)

ADAPTER void __kmpc_for_static_fini(CALLER) {}
ADAPTER void __kmpc_dispatch_deinit(CALLER) {}
ADAPTER void __kmpc_ordered(CALLER) { GOMP_ordered_start(); }
ADAPTER void __kmpc_end_ordered(CALLER) { GOMP_ordered_end(); }
