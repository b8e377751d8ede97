/* What the stand-ins for clocks, sleeps, waits and timers share. Times are nanoseconds. A moment is
 * a simulated time that counts from the job's start. */
#pragma once
#include "real.h"

#include <errno.h>
#include <stdint.h>
#include <time.h>

#define SECOND 1000000000LL

/* Only an exact reading may block. A deadline counts from the reading that it was computed from. */
enum reading { EXACT, ESTIMATE, FOR_DEADLINE };

enum wait_end { WOKEN_BY_THREAD, WOKEN_FROM_OUTSIDE, TIMED_OUT };

/* Mirrors `Hooks` in the rank daemon. */
struct hooks {
  /* Negative if this thread keeps real time. */
  int64_t (*now)(enum reading);
  /* Zero if the thread has to sleep for real. */
  int (*sleep)(int64_t duration);
  void (*begin_wait)(int64_t limit);
  /* For a wait whose limit is a duration, or one that has ended early. */
  void (*end_wait)(int64_t limit, enum wait_end);
  /* A deadline has really passed, and the clock must show at least this moment. */
  void (*reach)(int64_t moment);
  void (*waits_for_interpreter)(void);
  /* What a thread that this one creates must be given at its start. */
  int64_t (*thread_origin)(void);
  void (*thread_started)(int64_t origin);
  void (*thread_joined)(uintptr_t thread);
  /* The calendar time of the job's start, or 0 to leave the clocks alone. */
  int64_t epoch;
  /* The monotonic clock's reading when the rank asked to join the job. */
  int64_t joined;
};

/* Null until the MPI library attaches, and so in every process that is no rank. */
INTERNAL extern const struct hooks *_Atomic hooks;

#define KEEPING_ERRNO(statement)                                                                   \
  do {                                                                                             \
    int saved_errno = errno;                                                                       \
    statement;                                                                                     \
    errno = saved_errno;                                                                           \
  } while (0)

/* What each simulated clock shows at the job's start; 0 for the others, such as CPU clocks. */
INTERNAL extern int64_t origins[CLOCK_TAI + 1];

static inline int is_simulated(clockid_t clock) {
  return hooks && clock >= 0 && clock <= CLOCK_TAI && origins[clock];
}

static inline int is_valid(const struct timespec *time) {
  return time && time->tv_sec >= 0 && time->tv_nsec >= 0 && time->tv_nsec < SECOND;
}

/* Cut at 146 years, so that a sum of two cannot overflow. */
static inline int64_t nanoseconds(const struct timespec *time) {
  const int64_t longest = INT64_MAX / SECOND / 2 - 1;
  return (time->tv_sec < longest ? time->tv_sec : longest) * SECOND + time->tv_nsec;
}

static inline struct timespec split(int64_t nanoseconds) {
  return (struct timespec){nanoseconds / SECOND, nanoseconds % SECOND};
}

INTERNAL int64_t real_now(clockid_t clock);

/* Negative if the clock is real for this thread. */
INTERNAL int64_t simulated_now(clockid_t clock, enum reading reading);

/* Zero if the thread has to sleep for real. */
INTERNAL int sleep_simulated(int64_t duration);

/* A memory allocator reads clocks and waits while it holds its locks. The daemon allocates, so it
 * must not run then, and the allocator keeps real time. */
INTERNAL int is_in_allocator(const void *code);
#define CALLED_BY_ALLOCATOR is_in_allocator(__builtin_return_address(0))

/* Whether a condition variable is part of Python's interpreter lock. */
INTERNAL int is_interpreter_lock(const void *condition);
INTERNAL void locate_runtimes(void);

/* A deadline that the program computed from the simulated clock. */
struct deadline {
  /* Negative if this thread's clock is real, and the other fields are then unset. */
  int64_t moment;
  int64_t remaining;
  /* As far ahead on the real clock. */
  struct timespec real;
};

INTERNAL struct deadline translate(const struct timespec *given);

static inline const struct timespec *real_deadline(const struct deadline *deadline, const struct timespec *given) {
  return deadline->moment < 0 ? given : &deadline->real;
}

/* Call both round a wait that a timer may end. If one expires meanwhile, the clock moves on to it. */
INTERNAL int64_t before_waiting_for_timers(void);
INTERNAL void after_waiting_for_timers(int64_t start);
