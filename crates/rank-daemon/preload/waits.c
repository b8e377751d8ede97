/* Waits with a time limit. Another thread or process may end one, so it has to be real. If it
 * times out, the simulated clock moves on by as much. */
#include "clocks.h"

#include <linux/futex.h>
#include <mqueue.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/sem.h>
#include <sys/syscall.h>
#include <threads.h>
#include <unistd.h>

/* Waits until a deadline */

static struct deadline begin_until(const struct timespec *given) {
  struct deadline deadline = translate(given);
  if (deadline.moment >= 0) KEEPING_ERRNO(hooks->begin_wait(deadline.remaining));
  return deadline;
}

static void end_until(const struct deadline *deadline, int timed_out) {
  if (deadline->moment < 0) return;
  KEEPING_ERRNO(timed_out ? hooks->reach(deadline->moment) : hooks->end_wait(deadline->remaining, WOKEN_BY_THREAD));
}

/* Python's threads wait for the interpreter lock in steps of 5 ms. That time is another thread's
 * computing, which is measured or off, so it must not move the clock. */
static const struct timespec *for_interpreter(const struct timespec *given, struct deadline *deadline) {
  *deadline = translate(given);
  hooks->waits_for_interpreter();
  return real_deadline(deadline, given);
}

#define UNTIL(type, name, parameters, arguments, object, timed_out)                                \
  type name(UNPACK parameters, const struct timespec *given) {                                     \
    struct deadline deadline;                                                                      \
    if (is_interpreter_lock(object)) return REAL(name)(UNPACK arguments, for_interpreter(given, &deadline)); \
    deadline = begin_until(given);                                                                 \
    type result = REAL(name)(UNPACK arguments, real_deadline(&deadline, given));                   \
    end_until(&deadline, timed_out);                                                               \
    return result;                                                                                 \
  }
#define RETURNED (result == ETIMEDOUT)
#define IN_ERRNO (result < 0 && errno == ETIMEDOUT)

UNTIL(int, pthread_cond_timedwait, (pthread_cond_t *c, pthread_mutex_t *m), (c, m), c, RETURNED)
UNTIL(int, pthread_cond_clockwait, (pthread_cond_t *c, pthread_mutex_t *m, clockid_t k), (c, m, k), c, RETURNED)
UNTIL(int, pthread_mutex_timedlock, (pthread_mutex_t *m), (m), NULL, RETURNED)
UNTIL(int, pthread_mutex_clocklock, (pthread_mutex_t *m, clockid_t k), (m, k), NULL, RETURNED)
UNTIL(int, pthread_rwlock_timedrdlock, (pthread_rwlock_t *l), (l), NULL, RETURNED)
UNTIL(int, pthread_rwlock_timedwrlock, (pthread_rwlock_t *l), (l), NULL, RETURNED)
UNTIL(int, pthread_rwlock_clockrdlock, (pthread_rwlock_t *l, clockid_t k), (l, k), NULL, RETURNED)
UNTIL(int, pthread_rwlock_clockwrlock, (pthread_rwlock_t *l, clockid_t k), (l, k), NULL, RETURNED)
UNTIL(int, pthread_timedjoin_np, (pthread_t t, void **value), (t, value), NULL, RETURNED)
UNTIL(int, pthread_clockjoin_np, (pthread_t t, void **value, clockid_t k), (t, value, k), NULL, RETURNED)
UNTIL(int, sem_timedwait, (sem_t *s), (s), NULL, IN_ERRNO)
UNTIL(int, sem_clockwait, (sem_t *s, clockid_t k), (s, k), NULL, IN_ERRNO)
UNTIL(int, cnd_timedwait, (cnd_t *c, mtx_t *m), (c, m), NULL, result == thrd_timedout)
UNTIL(int, mtx_timedlock, (mtx_t *m), (m), NULL, result == thrd_timedout)
UNTIL(int, mq_timedsend, (mqd_t q, const char *text, size_t size, unsigned priority), (q, text, size, priority), NULL, IN_ERRNO)
UNTIL(ssize_t, mq_timedreceive, (mqd_t q, char *text, size_t size, unsigned *priority), (q, text, size, priority), NULL, IN_ERRNO)

/* Waits for a duration. The limit is negative if there is none. */

static int64_t limit_of(const struct timespec *limit) { return is_valid(limit) ? nanoseconds(limit) : -1; }

static int64_t limit_in_millis(int millis) { return millis * 1000000LL; }

#define FOR_DURATION(limit, call, timed_out, woken)                                                \
  ({                                                                                               \
    int64_t duration = is_simulated(CLOCK_MONOTONIC) ? (limit) : 0;                                \
    int64_t start = duration != 0 ? before_waiting_for_timers() : 0;                               \
    if (duration > 0) KEEPING_ERRNO(hooks->begin_wait(duration));                                  \
    __auto_type result = call;                                                                     \
    if (duration > 0) KEEPING_ERRNO(hooks->end_wait(duration, (timed_out) ? TIMED_OUT : woken));   \
    after_waiting_for_timers(start);                                                               \
    result;                                                                                        \
  })
#define FOR_EVENTS(limit, call) FOR_DURATION(limit, call, result == 0, WOKEN_FROM_OUTSIDE)
#define FOR_PROCESSES(limit, call) FOR_DURATION(limit, call, result < 0 && errno == EAGAIN, WOKEN_FROM_OUTSIDE)

/* With nothing to watch, poll and select are how older programs sleep. */
static int slept_instead(int watches, int64_t limit) { return !watches && limit > 0 && sleep_simulated(limit); }

int poll(struct pollfd *fds, nfds_t count, int millis) {
  if (slept_instead(count != 0, limit_in_millis(millis))) return 0;
  return FOR_EVENTS(limit_in_millis(millis), REAL(poll)(fds, count, millis));
}

int ppoll(struct pollfd *fds, nfds_t count, const struct timespec *limit, const sigset_t *mask) {
  if (slept_instead(count || mask, limit_of(limit))) return 0;
  return FOR_EVENTS(limit_of(limit), REAL(ppoll)(fds, count, limit, mask));
}

/* What _FORTIFY_SOURCE turns those two into. The real ones report an array that is too short. */
int __poll_chk(struct pollfd *fds, nfds_t count, int millis, size_t bytes) {
  return bytes / sizeof *fds < count ? REAL(__poll_chk)(fds, count, millis, bytes) : poll(fds, count, millis);
}

int __ppoll_chk(struct pollfd *fds, nfds_t count, const struct timespec *limit, const sigset_t *mask, size_t bytes) {
  return bytes / sizeof *fds < count ? REAL(__ppoll_chk)(fds, count, limit, mask, bytes) : ppoll(fds, count, limit, mask);
}

int select(int count, fd_set *restrict in, fd_set *restrict out, fd_set *restrict urgent,
           struct timeval *restrict given) {
  /* Linux takes a million microseconds or more too. */
  int64_t limit = given ? limit_of(&(struct timespec){given->tv_sec + given->tv_usec / 1000000, given->tv_usec % 1000000 * 1000}) : -1;
  if (!slept_instead(count != 0, limit)) return FOR_EVENTS(limit, REAL(select)(count, in, out, urgent, given));
  *given = (struct timeval){0, 0};
  return 0;
}

int pselect(int count, fd_set *restrict in, fd_set *restrict out, fd_set *restrict urgent,
            const struct timespec *restrict limit, const sigset_t *restrict mask) {
  if (slept_instead(count || mask, limit_of(limit))) return 0;
  return FOR_EVENTS(limit_of(limit), REAL(pselect)(count, in, out, urgent, limit, mask));
}

int epoll_wait(int epoll, struct epoll_event *events, int room, int millis) {
  return FOR_EVENTS(limit_in_millis(millis), REAL(epoll_wait)(epoll, events, room, millis));
}

int epoll_pwait(int epoll, struct epoll_event *events, int room, int millis, const sigset_t *mask) {
  return FOR_EVENTS(limit_in_millis(millis), REAL(epoll_pwait)(epoll, events, room, millis, mask));
}

int epoll_pwait2(int epoll, struct epoll_event *events, int room, const struct timespec *limit, const sigset_t *mask) {
  return FOR_EVENTS(limit_of(limit), REAL(epoll_pwait2)(epoll, events, room, limit, mask));
}

int sigtimedwait(const sigset_t *restrict signals, siginfo_t *restrict details, const struct timespec *restrict limit) {
  return FOR_PROCESSES(limit_of(limit), REAL(sigtimedwait)(signals, details, limit));
}

int semtimedop(int set, struct sembuf *operations, size_t count, const struct timespec *limit) {
  return FOR_PROCESSES(limit_of(limit), REAL(semtimedop)(set, operations, count, limit));
}

/* These have no limit, but a timer's signal may end them. */
int sigwaitinfo(const sigset_t *restrict signals, siginfo_t *restrict details) {
  return FOR_EVENTS(-1, REAL(sigwaitinfo)(signals, details));
}

int sigwait(const sigset_t *restrict signals, int *restrict signal) { return FOR_EVENTS(-1, REAL(sigwait)(signals, signal)); }

int sigsuspend(const sigset_t *mask) { return FOR_EVENTS(-1, REAL(sigsuspend)(mask)); }

int pause(void) { return FOR_EVENTS(-1, REAL(pause)()); }

/* C++'s futures and Rust's locks wait on a futex, and call the kernel for it themselves. */
long syscall(long number, ...) {
  long words[6];
  va_list arguments;
  va_start(arguments, number);
  for (int i = 0; i < 6; i++) words[i] = va_arg(arguments, long);
  va_end(arguments);
#define REAL_SYSCALL(fourth) REAL(syscall)(number, words[0], words[1], words[2], fourth, words[4], words[5])
  const struct timespec *given = (const struct timespec *)words[3];
  /* Other calls leave the later words unset, and valgrind reports a branch on one. Volatile keeps
   * the compiler from testing them early. */
  int command = number == SYS_futex ? (int)words[1] & FUTEX_CMD_MASK : -1;
  int is_wait = command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET;
  volatile int has_limit = 0;
  if (is_wait) has_limit = given != NULL;
  if (!has_limit || CALLED_BY_ALLOCATOR) return REAL_SYSCALL(given);
  if (command == FUTEX_WAIT) return FOR_DURATION(limit_of(given), REAL_SYSCALL(given), IN_ERRNO, WOKEN_BY_THREAD);
  struct deadline deadline = begin_until(given);
  long result = REAL_SYSCALL(real_deadline(&deadline, given));
  end_until(&deadline, IN_ERRNO);
  return result;
}
