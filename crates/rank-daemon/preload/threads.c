/* Tells the daemon of each new thread. One that starts and ends between two MPI calls would
 * otherwise compute for free. */
#include "clocks.h"

#include <pthread.h>
#include <stdlib.h>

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
