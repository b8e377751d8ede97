/* Lets free and realloc take folded memory, and makes malloc fold from the size in SMPI_FOLD_FROM on.
 * It is a library of its own, so that other programs keep their allocator untouched. */
#include "real.h"

#include <dlfcn.h>
#include <link.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* The MPI library's. A script that runs the program has none. */
__attribute__((weak)) void *smpi_shared_malloc(size_t size, const char *file, int line);
__attribute__((weak)) void smpi_shared_free(void *memory);
__attribute__((weak)) int smpi_shared_is_allocation(void *memory);

#define SMALLEST_PAGE 4096

static size_t threshold = SIZE_MAX;

__attribute__((constructor)) static void read_threshold(void) {
  const char *text = getenv("SMPI_FOLD_FROM");
  if (text && smpi_shared_malloc) threshold = strtoull(text, NULL, 10) ?: SIZE_MAX;
}

/* Other libraries, ours included, need what they store. */
static int is_linked_against_mpi(void *code) {
  Dl_info info;
  struct link_map *object;
  if (!dladdr1(code, &info, (void **)&object, RTLD_DL_LINKMAP)) return 0;
  const char *names = NULL;
  for (ElfW(Dyn) *entry = object->l_ld; entry && entry->d_tag != DT_NULL; entry++)
    if (entry->d_tag == DT_STRTAB) names = (const char *)entry->d_un.d_ptr;
  for (ElfW(Dyn) *entry = object->l_ld; names && entry->d_tag != DT_NULL; entry++)
    if (entry->d_tag == DT_NEEDED && !strncmp(names + entry->d_un.d_val, "libmpi", 6)) return 1;
  return 0;
}

#define FOLDS(size) ((size) >= threshold && is_linked_against_mpi(__builtin_return_address(0)))

static void *fold(size_t size) { return smpi_shared_malloc(size, NULL, 0); }

static int is_folded(void *memory) {
  return memory && (uintptr_t)memory % SMALLEST_PAGE == 0 && smpi_shared_is_allocation &&
         smpi_shared_is_allocation(memory);
}

/* A look-up may allocate or free, and can do without. The first of these calls precedes all threads. */
static int has_allocator(void) {
  static volatile enum { UNKNOWN, LOOKING, FOUND } state;
  if (state == UNKNOWN) {
    state = LOOKING;
    find_all_real();
    state = FOUND;
  }
  return state == FOUND;
}

void *malloc(size_t size) {
  if (FOLDS(size)) return fold(size);
  return has_allocator() ? REAL(malloc)(size) : NULL;
}

void free(void *memory) {
  if (is_folded(memory)) smpi_shared_free(memory);
  else if (has_allocator()) REAL(free)(memory);
}

void *calloc(size_t count, size_t size) {
  size_t total;
  if (!__builtin_mul_overflow(count, size, &total) && FOLDS(total)) return fold(total);
  return has_allocator() ? REAL(calloc)(count, size) : NULL;
}

void *realloc(void *old, size_t size) {
  if (!is_folded(old) && !FOLDS(size)) return has_allocator() ? REAL(realloc)(old, size) : NULL;
  void *new = fold(size);
  if (new) free(old);
  return new;
}
