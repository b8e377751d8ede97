/* Preloaded into every rank, so that the program's own clocks and sleeps follow simulated time.
 *
 * Until the MPI library attaches, everything here goes straight to the C library. So a process that
 * is no rank is not affected. */
#include "real.h"

#include <errno.h>
#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <threads.h>
#include <time.h>
#include <unistd.h>

#define SECOND 1000000000LL
#define LONGEST_SECONDS (INT64_MAX / SECOND / 2)

/* Only an exact reading may block. A deadline counts from the reading that it was computed from. */
enum reading { EXACT, ESTIMATE, FOR_DEADLINE };

/* Mirrors `Hooks` in the rank daemon. Times are nanoseconds; simulated ones count from the job's start. */
struct hooks {
  /* Negative if this thread keeps real time. */
  int64_t (*now)(enum reading);
  /* Zero if the thread has to sleep for real. */
  int (*sleep)(int64_t duration);
  /* A real wait has timed out, and the clock must show at least this. */
  void (*reach)(int64_t moment);
  void (*thread_started)(void);
  /* The calendar time of the job's start, or 0 to leave the clocks alone. */
  int64_t epoch;
};

static const struct hooks *_Atomic hooks;

/* What each simulated clock shows at the job's start; 0 for the others, such as CPU clocks. */
static int64_t origins[CLOCK_TAI + 1];

static int64_t nanoseconds(const struct timespec *time) {
  return (time->tv_sec < LONGEST_SECONDS ? time->tv_sec : LONGEST_SECONDS) * SECOND + time->tv_nsec;
}

static struct timespec split(int64_t nanoseconds) {
  return (struct timespec){nanoseconds / SECOND, nanoseconds % SECOND};
}

static int is_valid(const struct timespec *time) {
  return time && time->tv_sec >= 0 && time->tv_nsec >= 0 && time->tv_nsec < SECOND;
}

static int64_t real_now(clockid_t clock) {
  struct timespec time = {0, 0};
  REAL(clock_gettime)(clock, &time);
  return nanoseconds(&time);
}

void smpi_attach_clocks(const struct hooks *attached) {
  static const clockid_t simulated[] = {CLOCK_REALTIME,        CLOCK_MONOTONIC,        CLOCK_MONOTONIC_RAW,
                                        CLOCK_REALTIME_COARSE, CLOCK_MONOTONIC_COARSE, CLOCK_BOOTTIME,
                                        CLOCK_TAI};
  int64_t since_epoch = real_now(CLOCK_REALTIME) - attached->epoch;
  for (size_t i = 0; attached->epoch && i < sizeof simulated / sizeof *simulated; i++)
    origins[simulated[i]] = real_now(simulated[i]) - since_epoch;
  origins[CLOCK_REALTIME] = attached->epoch;
  hooks = attached;
}

static int is_simulated(clockid_t clock) {
  return hooks && clock >= 0 && clock <= CLOCK_TAI && origins[clock];
}

/* Negative if the clock is real for this thread. */
static int64_t simulated_now(clockid_t clock, enum reading reading) {
  if (!is_simulated(clock)) return -1;
  int saved = errno;
  int64_t now = hooks->now(reading);
  errno = saved;
  return now < 0 ? -1 : origins[clock] + now;
}

/* Reading */

int clock_gettime(clockid_t clock, struct timespec *time) {
  /* Memory allocators read the coarse clocks while they hold their locks. */
  int coarse = clock == CLOCK_MONOTONIC_COARSE || clock == CLOCK_REALTIME_COARSE;
  int64_t now = simulated_now(clock, coarse ? ESTIMATE : EXACT);
  if (now < 0) return REAL(clock_gettime)(clock, time);
  *time = split(now);
  return 0;
}

int gettimeofday(struct timeval *restrict time, void *restrict zone) {
  int result = REAL(gettimeofday)(time, zone);
  int64_t now = simulated_now(CLOCK_REALTIME, EXACT);
  /* The header promises a pointer, but the system call lets it be null. */
  struct timeval *volatile place = time;
  if (now >= 0 && place) *place = (struct timeval){now / SECOND, now % SECOND / 1000};
  return result;
}

time_t time(time_t *place) {
  int64_t now = simulated_now(CLOCK_REALTIME, EXACT);
  if (now < 0) return REAL(time)(place);
  if (place) *place = now / SECOND;
  return now / SECOND;
}

int timespec_get(struct timespec *time, int base) {
  if (base != TIME_UTC) return REAL(timespec_get)(time, base);
  return clock_gettime(CLOCK_REALTIME, time) ? 0 : base;
}

/* Sleeping */

static int slept(int64_t duration) {
  if (!is_simulated(CLOCK_MONOTONIC)) return 0;
  int saved = errno, simulated = hooks->sleep(duration > 0 ? duration : 0);
  errno = saved;
  return simulated;
}

static int slept_for(const struct timespec *duration) {
  return is_valid(duration) && slept(nanoseconds(duration));
}

unsigned sleep(unsigned seconds) { return slept(seconds * SECOND) ? 0 : REAL(sleep)(seconds); }

int usleep(useconds_t micros) { return slept(micros * 1000LL) ? 0 : REAL(usleep)(micros); }

int nanosleep(const struct timespec *duration, struct timespec *left) {
  return slept_for(duration) ? 0 : REAL(nanosleep)(duration, left);
}

int thrd_sleep(const struct timespec *duration, struct timespec *left) {
  return slept_for(duration) ? 0 : REAL(thrd_sleep)(duration, left);
}

/* With nothing to watch, these two are how older programs sleep. */
int poll(struct pollfd *fds, nfds_t count, int millis) {
  return count == 0 && millis > 0 && slept(millis * 1000000LL) ? 0 : REAL(poll)(fds, count, millis);
}

int select(int count, fd_set *restrict in, fd_set *restrict out, fd_set *restrict urgent,
           struct timeval *restrict limit) {
  if (count != 0 || !limit || !slept_for(&(struct timespec){limit->tv_sec, limit->tv_usec * 1000}))
    return REAL(select)(count, in, out, urgent, limit);
  *limit = (struct timeval){0, 0};
  return 0;
}

/* Waiting until a deadline. Another thread may end such a wait, so it has to be real: it lasts as
 * long as the deadline is away in simulated time. */

struct deadline {
  const struct timespec *given;
  struct timespec real;
  /* Since the job's start; negative if the given deadline is a real one. */
  int64_t moment;
};

/* A condition variable does not tell its clock, but the two that it can have are decades apart. */
static clockid_t clock_of(const struct timespec *deadline) {
  return nanoseconds(deadline) > origins[CLOCK_REALTIME] / 2 ? CLOCK_REALTIME : CLOCK_MONOTONIC;
}

static struct deadline translate(const struct timespec *given) {
  struct deadline deadline = {given, {0, 0}, -1};
  if (!hooks || !is_valid(given)) return deadline;
  clockid_t clock = clock_of(given);
  int64_t now = simulated_now(clock, FOR_DEADLINE), end = nanoseconds(given);
  if (now < 0) return deadline;
  deadline.real = split(real_now(clock) + (end > now ? end - now : 0));
  deadline.moment = end > origins[clock] ? end - origins[clock] : 0;
  return deadline;
}

static const struct timespec *for_real(const struct deadline *deadline) {
  return deadline->moment < 0 ? deadline->given : &deadline->real;
}

static void conclude(const struct deadline *deadline, int timed_out) {
  int saved = errno;
  if (timed_out && deadline->moment >= 0) hooks->reach(deadline->moment);
  errno = saved;
}

#define TIMED(name, parameters, arguments, timed_out)                                              \
  int name(UNPACK parameters, const struct timespec *given) {                                      \
    struct deadline deadline = translate(given);                                                   \
    int result = REAL(name)(UNPACK arguments, for_real(&deadline));                                \
    conclude(&deadline, timed_out);                                                                \
    return result;                                                                                 \
  }
#define RETURNED (result == ETIMEDOUT)
#define IN_ERRNO (result < 0 && errno == ETIMEDOUT)

TIMED(pthread_cond_timedwait, (pthread_cond_t *c, pthread_mutex_t *m), (c, m), RETURNED)
TIMED(pthread_cond_clockwait, (pthread_cond_t *c, pthread_mutex_t *m, clockid_t k), (c, m, k), RETURNED)
TIMED(pthread_mutex_timedlock, (pthread_mutex_t *m), (m), RETURNED)
TIMED(pthread_mutex_clocklock, (pthread_mutex_t *m, clockid_t k), (m, k), RETURNED)
TIMED(pthread_rwlock_timedrdlock, (pthread_rwlock_t *l), (l), RETURNED)
TIMED(pthread_rwlock_timedwrlock, (pthread_rwlock_t *l), (l), RETURNED)
TIMED(pthread_rwlock_clockrdlock, (pthread_rwlock_t *l, clockid_t k), (l, k), RETURNED)
TIMED(pthread_rwlock_clockwrlock, (pthread_rwlock_t *l, clockid_t k), (l, k), RETURNED)
TIMED(pthread_timedjoin_np, (pthread_t t, void **value), (t, value), RETURNED)
TIMED(pthread_clockjoin_np, (pthread_t t, void **value, clockid_t k), (t, value, k), RETURNED)
TIMED(sem_timedwait, (sem_t *s), (s), IN_ERRNO)
TIMED(sem_clockwait, (sem_t *s, clockid_t k), (s, k), IN_ERRNO)
TIMED(cnd_timedwait, (cnd_t *c, mtx_t *m), (c, m), result == thrd_timedout)
TIMED(mtx_timedlock, (mtx_t *m), (m), result == thrd_timedout)

int clock_nanosleep(clockid_t clock, int flags, const struct timespec *time, struct timespec *left) {
  int absolute = flags & TIMER_ABSTIME;
  int64_t from = absolute ? simulated_now(clock, EXACT) : 0;
  if (!is_simulated(clock) || !is_valid(time) || from < 0) return REAL(clock_nanosleep)(clock, flags, time, left);
  if (slept(nanoseconds(time) - from)) return 0;
  struct deadline deadline = absolute ? translate(time) : (struct deadline){time, {0, 0}, -1};
  int result = REAL(clock_nanosleep)(clock, flags, for_real(&deadline), left);
  conclude(&deadline, result == 0);
  return result;
}

/* C++'s futures and Rust's locks wait on a futex with a deadline, and call the kernel for it themselves. */
long syscall(long number, ...) {
  long words[6];
  va_list arguments;
  va_start(arguments, number);
  for (int i = 0; i < 6; i++) words[i] = va_arg(arguments, long);
  va_end(arguments);
  struct deadline deadline = {NULL, {0, 0}, -1};
  if (number == SYS_futex && ((int)words[1] & FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET) {
    deadline = translate((const struct timespec *)words[3]);
    words[3] = (long)for_real(&deadline);
  }
  long result = REAL(syscall)(number, words[0], words[1], words[2], words[3], words[4], words[5]);
  conclude(&deadline, IN_ERRNO);
  return result;
}

/* Threads. One that starts and ends between two MPI calls would otherwise compute for free. */

struct start {
  void *(*routine)(void *);
  void *argument;
};

static void *run_thread(void *boxed) {
  struct start start = *(struct start *)boxed;
  free(boxed);
  hooks->thread_started();
  return start.routine(start.argument);
}

int pthread_create(pthread_t *restrict thread, const pthread_attr_t *restrict attributes,
                   void *(*routine)(void *), void *restrict argument) {
  if (!hooks) return REAL(pthread_create)(thread, attributes, routine, argument);
  struct start *start = malloc(sizeof *start);
  if (!start) return EAGAIN;
  *start = (struct start){routine, argument};
  int result = REAL(pthread_create)(thread, attributes, run_thread, start);
  if (result) free(start);
  return result;
}
