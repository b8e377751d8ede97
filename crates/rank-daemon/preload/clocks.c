/* The program's own clocks and sleeps, which follow simulated time. */
#include "clocks.h"

#include <sys/time.h>
#include <threads.h>
#include <unistd.h>

const struct hooks *_Atomic hooks;
int64_t origins[CLOCK_TAI + 1];

int64_t real_now(clockid_t clock) {
  struct timespec time = {0, 0};
  REAL(clock_gettime)(clock, &time);
  return nanoseconds(&time);
}

static int64_t clamp(int64_t value, int64_t least, int64_t most) {
  return value < least ? least : value > most ? most : value;
}

void smpi_attach_clocks(const struct hooks *attached) {
  static const clockid_t monotonic[] = {CLOCK_MONOTONIC, CLOCK_MONOTONIC_RAW, CLOCK_MONOTONIC_COARSE, CLOCK_BOOTTIME};
  find_all_real();
  locate_runtimes();
  if (attached->epoch) {
    /* Going by the calendar gives all ranks of a machine the same monotonic clock. But the epoch is
     * from the launcher's calendar, so trust it only as far as the job can have started then. */
    int64_t since_epoch = real_now(CLOCK_REALTIME) - attached->epoch;
    int64_t since_start = clamp(since_epoch, 0, real_now(CLOCK_MONOTONIC) - attached->joined);
    for (size_t i = 0; i < sizeof monotonic / sizeof *monotonic; i++)
      origins[monotonic[i]] = real_now(monotonic[i]) - since_start;
    origins[CLOCK_REALTIME] = origins[CLOCK_REALTIME_COARSE] = attached->epoch;
    origins[CLOCK_TAI] = real_now(CLOCK_TAI) - since_epoch;
  }
  hooks = attached;
}

int64_t simulated_now(clockid_t clock, enum reading reading) {
  /* A thread's first estimate may allocate the daemon's thread-local data, and so come back here. */
  static __thread __attribute__((tls_model("initial-exec"))) int is_estimating;
  if (!is_simulated(clock) || is_estimating) return -1;
  is_estimating = reading == ESTIMATE;
  int64_t now;
  KEEPING_ERRNO(now = hooks->now(reading));
  is_estimating = 0;
  return now < 0 ? -1 : origins[clock] + now;
}

/* A condition variable or a timer does not tell its clock, but the calendar and the monotonic
 * clocks are decades apart. */
static clockid_t clock_of(const struct timespec *deadline) {
  return nanoseconds(deadline) > origins[CLOCK_REALTIME] / 2 ? CLOCK_REALTIME : CLOCK_MONOTONIC;
}

struct deadline translate(const struct timespec *given) {
  struct deadline deadline = {.moment = -1};
  if (!hooks || !is_valid(given)) return deadline;
  clockid_t clock = clock_of(given);
  int64_t now = simulated_now(clock, FOR_DEADLINE), end = nanoseconds(given);
  if (now < 0) return deadline;
  deadline.moment = end > origins[clock] ? end - origins[clock] : 0;
  deadline.remaining = end > now ? end - now : 0;
  deadline.real = split(real_now(clock) + deadline.remaining);
  return deadline;
}

/* Reading */

#define NOW(clock, reading) (CALLED_BY_ALLOCATOR ? -1 : simulated_now(clock, reading))

int clock_gettime(clockid_t clock, struct timespec *time) {
  /* An allocator that is linked into the program itself reads the coarse clocks. */
  int coarse = clock == CLOCK_MONOTONIC_COARSE || clock == CLOCK_REALTIME_COARSE;
  int64_t now = NOW(clock, coarse ? ESTIMATE : EXACT);
  if (now < 0) return REAL(clock_gettime)(clock, time);
  *time = split(now);
  return 0;
}

int gettimeofday(struct timeval *restrict time, void *restrict zone) {
  int result = REAL(gettimeofday)(time, zone);
  int64_t now = NOW(CLOCK_REALTIME, EXACT);
  /* The header promises a pointer, but the system call lets it be null. */
  struct timeval *volatile place = time;
  if (now >= 0 && place) *place = (struct timeval){now / SECOND, now % SECOND / 1000};
  return result;
}

time_t time(time_t *place) {
  int64_t now = NOW(CLOCK_REALTIME, EXACT);
  if (now < 0) return REAL(time)(place);
  if (place) *place = now / SECOND;
  return now / SECOND;
}

int timespec_get(struct timespec *time, int base) {
  if (base != TIME_UTC) return REAL(timespec_get)(time, base);
  return clock_gettime(CLOCK_REALTIME, time) ? 0 : base;
}

/* Sleeping */

int sleep_simulated(int64_t duration) {
  int simulated = 0;
  if (is_simulated(CLOCK_MONOTONIC)) KEEPING_ERRNO(simulated = hooks->sleep(duration > 0 ? duration : 0));
  return simulated;
}

#define SLEPT(duration) (!CALLED_BY_ALLOCATOR && sleep_simulated(duration))

unsigned sleep(unsigned seconds) { return SLEPT(seconds * SECOND) ? 0 : REAL(sleep)(seconds); }

int usleep(useconds_t micros) { return SLEPT(micros * 1000LL) ? 0 : REAL(usleep)(micros); }

int nanosleep(const struct timespec *duration, struct timespec *left) {
  return is_valid(duration) && SLEPT(nanoseconds(duration)) ? 0 : REAL(nanosleep)(duration, left);
}

int thrd_sleep(const struct timespec *duration, struct timespec *left) {
  return is_valid(duration) && SLEPT(nanoseconds(duration)) ? 0 : REAL(thrd_sleep)(duration, left);
}

int clock_nanosleep(clockid_t clock, int flags, const struct timespec *time, struct timespec *left) {
  int absolute = flags & TIMER_ABSTIME;
  int64_t from = absolute ? NOW(clock, EXACT) : 0;
  if (!is_simulated(clock) || !is_valid(time) || from < 0) return REAL(clock_nanosleep)(clock, flags, time, left);
  if (SLEPT(nanoseconds(time) - from)) return 0;
  struct deadline deadline = absolute ? translate(time) : (struct deadline){.moment = -1};
  int result = REAL(clock_nanosleep)(clock, flags, real_deadline(&deadline, time), left);
  if (result == 0 && deadline.moment >= 0) KEEPING_ERRNO(hooks->reach(deadline.moment));
  return result;
}
