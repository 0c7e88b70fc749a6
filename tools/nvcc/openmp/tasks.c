// Tasks. Clang fills in a record for each, and libgomp gets only the record's address.
#include <string.h>

#include "adapter.h"

void GOMP_task(void (*body)(void*), void* data, void* copy, long sizeBytes, long alignment,
               bool mayWait, unsigned flags, void** dependences, int priority, void* detach);
void GOMP_taskwait(void);
void GOMP_taskyield(void);
void GOMP_taskgroup_start(void);
void GOMP_taskgroup_end(void);

// The start of clang's record, whose private variables follow.
typedef struct Task {
  void* shared;
  int32_t (*body)(int32_t, struct Task*);
  int32_t part;
  int32_t (*destroy)(int32_t, struct Task*);
} Task;

typedef struct {
  void* address;
  size_t sizeBytes;
  uint8_t kind;
} Dependence;

enum { kFinal = 2, kHasDestructors = 8 };  // A task's flags.
enum { kOnlyReads = 1 };                   // A dependence's kind.
enum { kAlignment = 64 };

// Ours, in front of the record.
typedef struct {
  _Alignas(kAlignment) size_t taskBytes;
  size_t sharedBytes;
  int32_t flags;
  bool isRunning;
  bool hasMore;  // An untied task submits itself again at each point where it could move.
} Header;

static Header* headerOf(Task* task) { return (Header*)task - 1; }

static size_t aligned(size_t bytes) { return (bytes + kAlignment - 1) / kAlignment * kAlignment; }

static Task* allocate(Header header) {
  Header* memory = aligned_alloc(
      kAlignment, sizeof header + aligned(header.taskBytes) + aligned(header.sharedBytes));
  require(memory != NULL, "no memory for an OpenMP task");
  *memory = header;
  Task* task = (Task*)(memory + 1);
  *task = (Task){.shared = (char*)task + aligned(header.taskBytes)};
  return task;
}

static void finish(Task* task) {
  Header* header = headerOf(task);
  while (header->hasMore) {
    header->hasMore = false;
    task->body(0, task);
  }
  if (header->flags & kHasDestructors) task->destroy(0, task);
  free(header);
}

static void run(void* data) {
  Task* task = *(Task**)data;
  headerOf(task)->isRunning = headerOf(task)->hasMore = true;
  finish(task);
}

static void runNothing(__attribute__((unused)) void* data) {}

// Without a task, it only waits for the dependences.
static void submit(Task* task, bool mayWait, int32_t count, const Dependence* dependences) {
  enum { kGompFinal = 2, kGompDepends = 8 };
  // The number of addresses, the number of those that are written, those, and then the others.
  void* list[2 + count];
  uintptr_t written = 0;
  for (int32_t i = 0, end = count; i < count; ++i) {
    list[2 + (dependences[i].kind == kOnlyReads ? --end : (int32_t)written++)] =
        dependences[i].address;
  }
  list[0] = (void*)(uintptr_t)count;
  list[1] = (void*)written;
  const bool isFinal = task != NULL && (headerOf(task)->flags & kFinal) != 0;
  GOMP_task(task != NULL ? run : runNothing, (void*)&task, NULL, sizeof(Task*), _Alignof(Task*),
            mayWait, (isFinal ? kGompFinal : 0) | (count > 0 ? kGompDepends : 0), list, 0, NULL);
}

ADAPTER Task* __kmpc_omp_task_alloc(CALLER, int32_t flags, size_t taskBytes, size_t sharedBytes,
                                    int32_t (*body)(int32_t, Task*)) {
  Task* task = allocate((Header){taskBytes, sharedBytes, flags});
  task->body = body;
  return task;
}

ADAPTER int32_t __kmpc_omp_task(CALLER, Task* task) {
  if (headerOf(task)->isRunning) {
    headerOf(task)->hasMore = true;
  } else {
    submit(task, true, 0, NULL);
  }
  return 0;
}

ADAPTER int32_t __kmpc_omp_task_with_deps(CALLER, Task* task, int32_t count,
                                          const Dependence* dependences) {
  submit(task, true, count, dependences);
  return 0;
}

ADAPTER void __kmpc_omp_taskwait_deps_51(CALLER, int32_t count, const Dependence* dependences) {
  submit(NULL, false, count, dependences);
}

// Clang calls the body between these two if the task's `if` is false.
ADAPTER void __kmpc_omp_task_begin_if0(CALLER, Task* task) { headerOf(task)->isRunning = true; }
ADAPTER void __kmpc_omp_task_complete_if0(CALLER, Task* task) { finish(task); }

ADAPTER int32_t __kmpc_omp_taskwait(CALLER) {
  GOMP_taskwait();
  return 0;
}
ADAPTER int32_t __kmpc_omp_taskyield(CALLER) {
  GOMP_taskyield();
  return 0;
}
ADAPTER void __kmpc_taskgroup(CALLER) { GOMP_taskgroup_start(); }
ADAPTER void __kmpc_end_taskgroup(CALLER) { GOMP_taskgroup_end(); }

// `first` and `last` point into `pattern`. Clang adds the task group, and counts from zero by ones.
ADAPTER void __kmpc_taskloop(CALLER, Task* pattern, int32_t mayWait, const int64_t* first,
                             const int64_t* last, __attribute__((unused)) int64_t step,
                             __attribute__((unused)) int32_t hasNoGroup, int32_t clause,
                             uint64_t amount, void (*initialise)(Task*, Task*, int32_t)) {
  enum { kGrainSize = 1, kTaskCount = 2, kMostTasks = 1 << 16 };
  const Header header = *headerOf(pattern);
  const uint64_t count = *last < *first ? 0 : (uint64_t)*last + 1;
  const uint64_t wanted = clause == kTaskCount   ? amount
                          : clause == kGrainSize ? count / (amount > 0 ? amount : 1)
                                                 : (uint64_t)omp_get_num_threads();
  const uint64_t tasks = smaller(wanted > 0 ? wanted : 1, smaller(count, kMostTasks));
  for (uint64_t i = 0; i < tasks; ++i) {
    Task* task = allocate(header);
    void* shared = memcpy(task->shared, pattern->shared, header.sharedBytes);
    memcpy(task, pattern, header.taskBytes);
    task->shared = shared;
    int64_t* words = (int64_t*)task;
    words[first - (int64_t*)pattern] = (int64_t)startOfPart(count, tasks, i);
    words[last - (int64_t*)pattern] = (int64_t)startOfPart(count, tasks, i + 1) - 1;
    if (initialise != NULL) initialise(task, pattern, i + 1 == tasks);
    submit(task, mayWait, 0, NULL);
  }
  finish(pattern);
}
