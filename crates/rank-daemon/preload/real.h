/* REAL(name) is the function for which ours stands in: the C library's, or a sanitizer's. */
#pragma once
#define _GNU_SOURCE

/* For what this library's files share, and the program must not see. */
#define INTERNAL __attribute__((visibility("hidden")))
#define UNPACK(...) __VA_ARGS__

struct real_function {
  const char *name;
  void *_Atomic address;
};

INTERNAL void *find_real(struct real_function *function);

/* Looking a function up takes the loader's lock, so a rank does it for all of them at its start. */
INTERNAL void find_all_real(void);

#define REAL(name)                                                                                 \
  ({                                                                                               \
    __attribute__((section("real_functions"))) static struct real_function real = {#name, 0};      \
    (__typeof__(name) *)(real.address ?: find_real(&real));                                        \
  })
