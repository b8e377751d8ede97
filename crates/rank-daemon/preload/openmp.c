/* Tells the daemon when a thread forks, waits, takes a lock or takes a chunk in GNU's OpenMP
 * runtime, so that it can tell work from waiting, and serial work from parallel.
 *
 * Every argument of these functions is an integer or a pointer, and is passed on as a word. */
#include "real.h"

#include <dlfcn.h>
#include <link.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

typedef uintptr_t word;

/* Mirrors `Event` in the rank daemon. */
enum event { FORK, ENTER, LEAVE, JOIN, BARRIER, WAIT, RESUME, CHUNK, ACQUIRED, RELEASED, TASK, TASK_END };

static word (*_Atomic tell)(enum event, word, word, word);

void smpi_attach_openmp(word (*hook)(enum event, word, word, word)) { tell = hook; }

#define SCHEDULES(X, prefix, suffix)                                                               \
  X(prefix##dynamic##suffix) X(prefix##guided##suffix) X(prefix##runtime##suffix)                  \
  X(prefix##nonmonotonic_dynamic##suffix) X(prefix##nonmonotonic_guided##suffix)                   \
  X(prefix##nonmonotonic_runtime##suffix) X(prefix##maybe_nonmonotonic_runtime##suffix)
#define FORKS(X)                                                                                   \
  X(GOMP_parallel) X(GOMP_parallel_sections) X(GOMP_parallel_loop_static) SCHEDULES(X, GOMP_parallel_loop_, )
#define CHUNKS(X) X(GOMP_sections_next) SCHEDULES(X, GOMP_loop_, _next) SCHEDULES(X, GOMP_loop_ull_, _next)
#define BARRIERS(X)                                                                                \
  X(GOMP_barrier) X(GOMP_loop_end) X(GOMP_sections_end)                                            \
  X(GOMP_barrier_cancel) X(GOMP_loop_end_cancel) X(GOMP_sections_end_cancel)
#define WAITS(X)                                                                                   \
  X(GOMP_taskwait) X(GOMP_taskgroup_end) X(GOMP_single_copy_start) X(GOMP_single_copy_end)         \
  X(GOMP_loop_ordered_static_next) X(GOMP_loop_ordered_dynamic_next) X(GOMP_loop_ordered_guided_next)
/* The third column names the lock. */
#define LOCKS(X)                                                                                   \
  X(GOMP_critical_start, GOMP_critical_end, 1) X(GOMP_ordered_start, GOMP_ordered_end, 2)          \
  X(GOMP_critical_name_start, GOMP_critical_name_end, a)                                           \
  X(omp_set_lock, omp_unset_lock, a) X(omp_set_lock_, omp_unset_lock_, a)
#define TASKS(X) X(GOMP_task) X(GOMP_taskloop) X(GOMP_taskloop_ull)
#define FUNCTIONS                                                                                  \
  FORKS(ONE) CHUNKS(ONE) BARRIERS(ONE) WAITS(ONE) LOCKS(TWO) TASKS(ONE) ONE(GOMP_parallel_reductions) \
  ONE(omp_get_thread_num) ONE(omp_get_num_threads) ONE(omp_get_max_threads)
#define TWO(first, second, lock) ONE(first) ONE(second)

/* Python's wheels each bring a runtime of their own, which only their own code can see. */
struct runtime {
#define ONE(name) word (*name)(word, word, word, word, word, word, word, word, word, word, word);
  FUNCTIONS
#undef ONE
  /* The code that uses it. */
  word start, size;
  struct runtime *next;
};
#define PAD(a, b, c, d, e, f, g, h, i, j, k, ...) a, b, c, d, e, f, g, h, i, j, k
#define CALL(runtime, name, ...) (runtime)->name(PAD(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0))

static struct runtime *_Atomic runtimes;

static __thread struct {
  /* That of the last region in which the thread was. */
  const struct runtime *runtime;
  int depth, is_followed;
} this __attribute__((tls_model("initial-exec")));

static int look_up(struct runtime *runtime, void *library) {
#define ONE(name) runtime->name = dlsym(library, #name);
  FUNCTIONS
#undef ONE
  return runtime->omp_get_max_threads != NULL;
}

static int look_up_in(struct runtime *runtime, const char *path) {
  void *library = *path ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
  return library && look_up(runtime, library);
}

static int find_segment(struct dl_phdr_info *object, size_t size, void *wanted) {
  struct runtime *runtime = wanted;
  for (int i = 0; i < object->dlpi_phnum; i++) {
    const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
    word start = object->dlpi_addr + segment->p_vaddr;
    if (segment->p_type != PT_LOAD || runtime->start - start >= segment->p_memsz) continue;
    runtime->start = start, runtime->size = segment->p_memsz;
    return 1;
  }
  return 0;
}

/* The runtime to which the loader would have bound this code's calls. */
static const struct runtime *runtime_of(word code) {
  for (const struct runtime *known = runtimes; known; known = known->next)
    if (code - known->start < known->size) return known;
  struct runtime *runtime = malloc(sizeof *runtime);
  if (!runtime) abort();
  *runtime = (struct runtime){.start = code, .size = 1};
  dl_iterate_phdr(find_segment, runtime);
  Dl_info caller;
  int found = look_up(runtime, RTLD_NEXT) || (dladdr((void *)code, &caller) && look_up_in(runtime, caller.dli_fname));
  /* After a tail call, the address is not that of the code which called. */
  for (const struct link_map *object = _r_debug.r_map; object && !found; object = object->l_next)
    found = look_up_in(runtime, object->l_name);
  if (!found) fputs("smpi: the program calls OpenMP, but has no OpenMP runtime\n", stderr), abort();
  dlerror();
  runtime->next = runtimes;
  while (!__atomic_compare_exchange_n((struct runtime **)&runtimes, &runtime->next, runtime, 0, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)) {}
  return runtime;
}

#define RUNTIME (this.depth ? this.runtime : runtime_of((word)__builtin_return_address(0)))

static void note(enum event event, word argument) {
  if (this.is_followed) tell(event, argument, 0, 0);
}

struct region {
  /* A region with task reductions finds them through the first word of its data. */
  word first_word;
  void (*body)(word);
  word data, id;
  const struct runtime *runtime;
};

static void run_member(const struct region *region) {
  this.runtime = region->runtime, this.depth++, this.is_followed = region->id != 0;
  if (region->id) {
    int number = CALL(this.runtime, omp_get_thread_num, 0), size = CALL(this.runtime, omp_get_num_threads, 0);
    tell(ENTER, region->id, number, size);
  }
  region->body(region->data);
  note(LEAVE, 0);
  this.depth--;
}

#define FORK_STAND_IN(name, first)                                                                 \
  word name(word body, word data, word threads, word d, word e, word f, word g, word h) {          \
    __typeof__(this) outer = this;                                                                 \
    struct region region = {first, (void (*)(word))body, data, 0, runtime_of(body)};               \
    int most = (unsigned)threads ?: (int)CALL(region.runtime, omp_get_max_threads, 0);             \
    if (tell && (most > 1 || this.is_followed)) region.id = tell(FORK, 0, 0, 0);                   \
    word result = CALL(region.runtime, name, (word)run_member, (word)&region, threads, d, e, f, g, h); \
    note(JOIN, region.id);                                                                         \
    this = outer;                                                                                  \
    return result;                                                                                 \
  }
#define ONE(name) FORK_STAND_IN(name, 0)
FORKS(ONE)
FORK_STAND_IN(GOMP_parallel_reductions, *(word *)data)
#undef ONE

#define STAND_IN(name, before, after, argument)                                                    \
  word name(word a, word b) {                                                                      \
    note(before, argument);                                                                        \
    word result = CALL(RUNTIME, name, a, b);                                                       \
    note(after, argument);                                                                         \
    return result;                                                                                 \
  }
#define CHUNK_STAND_IN(name) STAND_IN(name, CHUNK, RESUME, 0)
#define BARRIER_STAND_IN(name) STAND_IN(name, BARRIER, RESUME, 0)
#define WAIT_STAND_IN(name) STAND_IN(name, WAIT, RESUME, 0)
#define LOCK_STAND_INS(set, unset, lock) STAND_IN(set, WAIT, ACQUIRED, lock) STAND_IN(unset, RELEASED, RESUME, lock)
CHUNKS(CHUNK_STAND_IN)
BARRIERS(BARRIER_STAND_IN)
WAITS(WAIT_STAND_IN)
LOCKS(LOCK_STAND_INS)

/* Tasks run inside the runtime's waits. The runtime writes into their data, so only the function
 * can be replaced, and each needs a stand-in of its own. */
#define EIGHT(X, n) X(n##0) X(n##1) X(n##2) X(n##3) X(n##4) X(n##5) X(n##6) X(n##7)
#define SIXTY_FOUR(X, n) EIGHT(X, n##0) EIGHT(X, n##1) EIGHT(X, n##2) EIGHT(X, n##3) \
  EIGHT(X, n##4) EIGHT(X, n##5) EIGHT(X, n##6) EIGHT(X, n##7)
#define SLOTS(X) SIXTY_FOUR(X, 00) SIXTY_FOUR(X, 01) SIXTY_FOUR(X, 02) SIXTY_FOUR(X, 03)
enum { SLOT_COUNT = 256 };

static word task_bodies[SLOT_COUNT];

static __attribute__((noinline)) void run_task(word data, int slot) {
  note(TASK, 0);
  this.depth++;
  ((void (*)(word))task_bodies[slot])(data);
  this.depth--;
  note(TASK_END, 0);
}

#define ONE(slot) static void run_task_##slot(word data) { run_task(data, slot); }
SLOTS(ONE)
#undef ONE

static word task_stand_in(word body) {
#define ONE(slot) run_task_##slot,
  static void (*const stand_ins[SLOT_COUNT])(word) = {SLOTS(ONE)};
#undef ONE
  for (int slot = 0; this.is_followed && slot < SLOT_COUNT; slot++) {
    word holder = __atomic_load_n(&task_bodies[slot], __ATOMIC_ACQUIRE) ?: __sync_val_compare_and_swap(&task_bodies[slot], 0, body);
    if (!holder || holder == body) return (word)stand_ins[slot];
  }
  return body;
}

/* A caller with fewer arguments has a frame where the last ones would be, so they can be read. */
#define ONE(name)                                                                                  \
  void name(word body, word b, word c, word d, word e, word f, word g, word h, word i, word j, word k) { \
    word stand_in = task_stand_in(body);                                                           \
    note(stand_in == body ? RESUME : WAIT, 0);                                                     \
    CALL(this.depth ? this.runtime : runtime_of(body), name, stand_in, b, c, d, e, f, g, h, i, j, k); \
    note(RESUME, 0);                                                                               \
  }
TASKS(ONE)
