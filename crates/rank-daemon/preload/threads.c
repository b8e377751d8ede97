/* Tells the daemon of each new thread, and of each join. A thread that starts and ends between two
 * MPI calls would otherwise compute for free. */
#include "clocks.h"

#include <pthread.h>
#include <stdlib.h>

struct start {
  void *(*routine)(void *);
  void *argument;
  int64_t origin;
};

static void *run_thread(void *boxed) {
  struct start start = *(struct start *)boxed;
  free(boxed);
  hooks->thread_started(start.origin);
  return start.routine(start.argument);
}

int pthread_create(pthread_t *restrict thread, const pthread_attr_t *restrict attributes,
                   void *(*routine)(void *), void *restrict argument) {
  if (!hooks) return REAL(pthread_create)(thread, attributes, routine, argument);
  struct start *start = malloc(sizeof *start);
  if (!start) return EAGAIN;
  *start = (struct start){routine, argument, hooks->thread_origin()};
  int result = REAL(pthread_create)(thread, attributes, run_thread, start);
  if (result) free(start);
  return result;
}

int pthread_join(pthread_t thread, void **returned) {
  int result = REAL(pthread_join)(thread, returned);
  if (hooks && !result) hooks->thread_joined(thread);
  return result;
}
