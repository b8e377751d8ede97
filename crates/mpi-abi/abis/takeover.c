/* An auditor for the dynamic loader: see rtld-audit(7). It sees each request for a library before
   any search path does, so it wins over an RPATH and over dlopen with a full path.

   It holds no list of names: whatever lies in its own folder is what we can stand in for. */

#define _GNU_SOURCE
#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

static char folder[PATH_MAX];
/* The library that --abi names, or empty. */
static char chosen[2 * PATH_MAX];

unsigned la_version(unsigned version) {
    Dl_info self;
    if (!dladdr(folder, &self)) return 0;
    int length = basename(self.dli_fname) - self.dli_fname;
    snprintf(folder, sizeof folder, "%.*s", length, self.dli_fname);
    const char *soname = getenv("SMPI_ABI_LIBRARY");
    if (soname) snprintf(chosen, sizeof chosen, "%s%s", folder, soname);
    return version < LAV_CURRENT ? version : LAV_CURRENT;
}

static int starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* Our file for libNAME.so.MAJOR, with or without further numbers. */
static char *stand_in(const char *file) {
    static char path[2 * PATH_MAX];
    const char *version = strstr(file, ".so.");
    if (!version) return NULL;
    int length = strchrnul(version + 4, '.') - file;
    snprintf(path, sizeof path, "%s%.*s", folder, length, file);
    return access(path, R_OK) == 0 ? path : NULL;
}

/* An auditor has a C library of its own, whose string functions Valgrind does not replace. They read
   past the terminator, so they get only static buffers, in which every byte is initialised. */
char *la_objsearch(const char *asked, uintptr_t *cookie, unsigned origin) {
    static char name[PATH_MAX], target[PATH_MAX];
    for (size_t i = 0; i < sizeof name - 1 && (name[i] = asked[i]); i++) {}
    const char *file = basename(name);
    if (!starts_with(file, "libmpi") || starts_with(name, folder)) return (char *)asked;

    /* A bare libmpi.so has the ABI of what it links to. */
    char *ours = stand_in(file);
    if (!ours && file != name && realpath(name, target)) ours = stand_in(basename(target));

    /* Every stand-in needs the real library, which has the standard ABI's name. */
    int replaceable = (ours && !starts_with(file, "libmpi_abi.")) || starts_with(file, "libmpi.so");
    if (*chosen && replaceable) return chosen;
    return ours ? ours : (char *)asked;
}

static const void *table(const struct link_map *map, ElfW(Sxword) tag) {
    for (const ElfW(Dyn) *entry = map->l_ld; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag) {
            /* The loader has added the base to these, unless the section is read-only. */
            ElfW(Addr) address = entry->d_un.d_ptr;
            return (const void *)(address < map->l_addr ? address + map->l_addr : address);
        }
    return NULL;
}

/* dlsym cannot be used: the object is not relocated yet. */
static int defines(const struct link_map *map, const char *name) {
    const ElfW(Sym) *symbols = table(map, DT_SYMTAB);
    const char *names = table(map, DT_STRTAB);
    const uint32_t *gnu = table(map, DT_GNU_HASH), *old = table(map, DT_HASH);
    uint32_t first = 0, end = old && !gnu ? old[1] : 0;
    if (gnu && gnu[0]) {
        uint32_t hash = 5381;
        for (const char *letter = name; *letter; letter++) hash = hash * 33 + *letter;
        const uint32_t *buckets = (const uint32_t *)((const ElfW(Addr) *)(gnu + 4) + gnu[2]);
        const uint32_t *chain = buckets + gnu[0] - gnu[1];
        first = end = buckets[hash % gnu[0]];
        if (first)
            while (!(chain[end++] & 1)) {}
    }
    for (uint32_t index = first; index < end; index++)
        if (symbols[index].st_shndx != SHN_UNDEF && strcmp(names + symbols[index].st_name, name) == 0)
            return 1;
    return 0;
}

static int program_holds(const struct link_map *program, const char *text) {
    const ElfW(Phdr) *segment = (const ElfW(Phdr) *)getauxval(AT_PHDR);
    for (int left = getauxval(AT_PHNUM); left > 0; left--, segment++)
        if (segment->p_type == PT_LOAD && (segment->p_flags & (PF_R | PF_W)) == PF_R &&
            memmem((char *)program->l_addr + segment->p_vaddr, segment->p_filesz, text, strlen(text)))
            return 1;
    return 0;
}

/* The marks are those of the launcher's takeover/executable.rs, so our own commands hold them too. */
static int holds_mpi(const struct link_map *program) {
    return (program_holds(program, "MPII_Init_thread") || program_holds(program, "MPIR_Init_thread") ||
            program_holds(program, "ompi_mpi_init: ")) && !program_holds(program, "smpi_enter");
}

/* Profiling tools define MPI_Init too, but only an MPI library defines PMPI_Init. */
static int is_foreign_mpi(const struct link_map *library) {
    return defines(library, "PMPI_Init") && !defines(library, "smpi_abi") && !defines(library, "smpi_enter");
}

unsigned la_objopen(struct link_map *map, Lmid_t namespace, uintptr_t *cookie) {
    /* If the loader itself was run, the auxiliary vector does not describe the program. */
    int is_program = !*map->l_name && getauxval(AT_BASE);
    if (is_program && holds_mpi(map))
        dprintf(2, "smpi: cannot take over this program, because MPI is linked into it statically\n");
    else if (!*chosen && is_foreign_mpi(map))
        dprintf(2, "smpi: cannot take over %s, an MPI library of unknown ABI: if it has MPICH's or "
                   "Open MPI's, say so with --abi\n", map->l_name);
    else
        return 0;
    _exit(126);
}
