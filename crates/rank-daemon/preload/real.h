/* REAL(name) is the C library's function of that name, for which ours stands in. */
#define _GNU_SOURCE
#include <dlfcn.h>

/* glibc keeps an older, incompatible set of condition variables under the same names. */
static void *find(const char *name) {
  void *current = dlvsym(RTLD_NEXT, name, "GLIBC_2.3.2");
  return current ? current : dlsym(RTLD_NEXT, name);
}

#define REAL(name)                                                                                 \
  ({                                                                                               \
    static void *_Atomic found;                                                                    \
    if (!found) found = find(#name);                                                               \
    (__typeof__(name) *)found;                                                                     \
  })

#define UNPACK(...) __VA_ARGS__
