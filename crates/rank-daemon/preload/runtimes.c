/* Recognises the clock readings and waits that belong to a runtime, and not to the program. */
#include "clocks.h"

#include <dlfcn.h>
#include <link.h>

struct range {
  uintptr_t start, size;
};

static struct range allocator, interpreter;

static int contains(struct range range, const void *address) {
  return (uintptr_t)address - range.start < range.size;
}

int is_in_allocator(const void *code) { return hooks && contains(allocator, code); }

int is_interpreter_lock(const void *condition) { return hooks && contains(interpreter, condition); }

/* Only in a library: in the executable, the allocator's code cannot be told from the program's. */
static int find_allocator(struct dl_phdr_info *object, size_t size, void *its_malloc) {
  for (int i = 0; *object->dlpi_name && i < object->dlpi_phnum; i++) {
    const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
    struct range range = {object->dlpi_addr + segment->p_vaddr, segment->p_memsz};
    if (segment->p_type == PT_LOAD && contains(range, its_malloc)) allocator = range;
  }
  return allocator.size != 0;
}

void locate_runtimes(void) {
  dl_iterate_phdr(find_allocator, dlsym(RTLD_DEFAULT, "malloc"));

  /* CPython keeps its interpreter lock in this variable. */
  void *runtime = dlsym(RTLD_DEFAULT, "_PyRuntime");
  const ElfW(Sym) *symbol = NULL;
  if (runtime && dladdr1(runtime, &(Dl_info){0}, (void **)&symbol, RTLD_DL_SYMENT) && symbol)
    interpreter = (struct range){(uintptr_t)runtime, symbol->st_size};
  dlerror();
}
