#include "real.h"

#include <dlfcn.h>
#include <string.h>

/* For these, glibc before 2.36 gives dlsym an old version that works on other types. */
static const char *current_version(const char *name) {
#ifdef __x86_64__
  if (!strcmp(name, "pthread_cond_timedwait")) return "GLIBC_2.3.2";
  if (!strcmp(name, "timer_settime") || !strcmp(name, "timer_gettime")) return "GLIBC_2.3.3";
#endif
  return NULL;
}

/* An allocator may call us while it starts, and a look-up that fails allocates. So dlvsym is asked
 * only for versions that exist. It would also skip a sanitizer's function, which has no version. */
void *find_real(struct real_function *function) {
  const char *name = function->name, *version = current_version(name);
  void *address = dlsym(RTLD_NEXT, name);
  if (address && version && address == dlvsym(RTLD_NEXT, name, "GLIBC_2.2.5"))
    address = dlvsym(RTLD_NEXT, name, version);
  return function->address = address;
}

INTERNAL extern struct real_function __start_real_functions[], __stop_real_functions[];

void find_all_real(void) {
  for (struct real_function *function = __start_real_functions; function < __stop_real_functions; function++)
    if (!function->address) find_real(function);
  /* An older C library lacks some, which is no error of the program's. */
  dlerror();
}
