/* The kernel's timers. They run in real time, for as long as their deadline is away in simulated
 * time. When a thread has waited for one that it set, its clock moves on to that deadline. */
#include "clocks.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/timerfd.h>
#include <unistd.h>

/* A thread that sets more timers than this forgets the oldest, which then moves no clock. */
#define REMEMBERED 16

struct timer {
  enum { UNUSED, DESCRIPTOR, POSIX } kind;
  intptr_t id;
  /* Its first expiry, in simulated time and on the real monotonic clock. */
  int64_t moment, real;
  int64_t interval;
};

static __thread __attribute__((tls_model("initial-exec"))) struct {
  unsigned ever_set;
  struct timer all[REMEMBERED];
} timers;

static struct timer *find_timer(int kind, intptr_t id) {
  for (int i = 0; timers.ever_set && i < REMEMBERED; i++)
    if (timers.all[i].kind == kind && timers.all[i].id == id) return &timers.all[i];
  return NULL;
}

/* A negative moment forgets the timer. This comes before the kernel sets it, so that it never
 * expires earlier than `real`. */
static void remember(int kind, intptr_t id, int64_t moment, int64_t real, const struct itimerspec *setting) {
  struct timer *timer = find_timer(kind, id);
  if (moment < 0) {
    if (timer) timer->kind = UNUSED;
    return;
  }
  if (!timer) timer = &timers.all[timers.ever_set++ % REMEMBERED];
  *timer = (struct timer){kind, id, moment, real, nanoseconds(&setting->it_interval)};
}

static int is_armed(const struct itimerspec *setting) {
  return is_simulated(CLOCK_MONOTONIC) && setting && is_valid(&setting->it_value) && is_valid(&setting->it_interval) &&
         nanoseconds(&setting->it_value) > 0;
}

/* The setting to give the kernel, for one whose first expiry is absolute. */
static struct itimerspec arm_at(int kind, intptr_t id, const struct itimerspec *given) {
  int64_t now = real_now(CLOCK_MONOTONIC);
  struct deadline first = translate(&given->it_value);
  struct itimerspec real = {given->it_interval, *real_deadline(&first, &given->it_value)};
  remember(kind, id, first.moment, now + first.remaining, given);
  return real;
}

int timerfd_settime(int fd, int flags, const struct itimerspec *given, struct itimerspec *before) {
  struct itimerspec real;
  if (!is_armed(given)) {
    remember(DESCRIPTOR, fd, -1, 0, given);
  } else if (flags & TFD_TIMER_ABSTIME) {
    real = arm_at(DESCRIPTOR, fd, given), given = &real;
  } else {
    int64_t now = simulated_now(CLOCK_MONOTONIC, EXACT), delay = nanoseconds(&given->it_value);
    int64_t moment = now < 0 ? -1 : now - origins[CLOCK_MONOTONIC] + delay;
    remember(DESCRIPTOR, fd, moment, real_now(CLOCK_MONOTONIC) + delay, given);
  }
  return REAL(timerfd_settime)(fd, flags, given, before);
}

/* A timer does not tell its clock. But set to a distant deadline, it tells how far away that is,
 * and so what its clock shows. Stores the setting that it had. */
static int runs_on_cpu_time(timer_t timer, struct itimerspec *before) {
  struct itimerspec distant = {.it_value = {.tv_sec = 1LL << 32}}, left;
  if (REAL(timer_settime)(timer, TIMER_ABSTIME, &distant, before) || REAL(timer_gettime)(timer, &left)) return 1;
  int64_t shown = nanoseconds(&distant.it_value) - nanoseconds(&left.it_value);
  return shown < real_now(CLOCK_REALTIME) / 2 && llabs(shown - real_now(CLOCK_MONOTONIC)) > SECOND &&
         llabs(shown - real_now(CLOCK_BOOTTIME)) > SECOND;
}

/* A relative setting is left alone. Signal handlers make those, and cannot read the clock exactly. */
int timer_settime(timer_t timer, int flags, const struct itimerspec *restrict given, struct itimerspec *restrict before) {
  remember(POSIX, (intptr_t)timer, -1, 0, given);
  if (!(flags & TIMER_ABSTIME) || !is_armed(given)) return REAL(timer_settime)(timer, flags, given, before);
  struct itimerspec real = runs_on_cpu_time(timer, before) ? *given : arm_at(POSIX, (intptr_t)timer, given);
  return REAL(timer_settime)(timer, flags, &real, NULL);
}

/* The program may have closed or deleted it, and its number may now be another file's. */
static int still_exists(const struct timer *timer) {
  struct itimerspec left;
  return (timer->kind == DESCRIPTOR ? timerfd_gettime(timer->id, &left) : REAL(timer_gettime)((timer_t)timer->id, &left)) == 0;
}

/* Moves the clock to the timer's latest expiry, if that came after `start`. */
static void follow(struct timer *timer, int64_t start) {
  int64_t overdue = real_now(CLOCK_MONOTONIC) - timer->real;
  int64_t latest = timer->interval ? overdue - overdue % timer->interval : 0;
  if (overdue < 0 || timer->real + latest < start) return;
  if (still_exists(timer)) hooks->reach(timer->moment + latest);
  else timer->kind = UNUSED;
}

int64_t before_waiting_for_timers(void) { return timers.ever_set ? real_now(CLOCK_MONOTONIC) : 0; }

void after_waiting_for_timers(int64_t start) {
  for (int i = 0; start && i < REMEMBERED; i++)
    if (timers.all[i].kind != UNUSED) KEEPING_ERRNO(follow(&timers.all[i], start));
}

ssize_t read(int fd, void *buffer, size_t size) {
  ssize_t result = REAL(read)(fd, buffer, size);
  struct timer *timer = result == sizeof(uint64_t) ? find_timer(DESCRIPTOR, fd) : NULL;
  if (timer) KEEPING_ERRNO(follow(timer, 0));
  return result;
}
