/* An auditor for the dynamic loader: see rtld-audit(7). It sees each request for a library before
   any search path does, so it wins over an RPATH and over dlopen with a full path.

   It holds no list of names: whatever lies in our library folder is what we can stand in for. It
   uses no C library, because an auditor gets a second copy, and Valgrind then watches the wrong one. */

#define _GNU_SOURCE
#include <fcntl.h>
#include <linux/limits.h>
#include <link.h>
#include <stddef.h>
#include <sys/syscall.h>
#include <unistd.h>

static long system_call(long number, long a, long b, long c, long d) {
#if defined(__x86_64__)
    register long fourth __asm__("r10") = d;
    __asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c), "r"(fourth) : "rcx", "r11", "memory");
    return number;
#elif defined(__aarch64__)
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b;
    register long x2 __asm__("x2") = c, x3 __asm__("x3") = d;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3) : "memory");
    return x0;
#endif
}

/* The rest of the text, or null if it does not start so. */
static const char *after(const char *text, const char *prefix) {
    while (*prefix)
        if (*text++ != *prefix++) return NULL;
    return text;
}

static int equal(const char *a, const char *b) {
    return (a = after(a, b)) && !*a;
}

static const char *file_of(const char *path) {
    const char *file = path;
    while (*path)
        if (*path++ == '/') file = path;
    return file;
}

/* Writes text into a path's buffer from `at` on, and returns the new length. */
static size_t put(char *path, size_t at, const char *text) {
    while (*text && at < PATH_MAX - 1) path[at++] = *text++;
    path[at] = '\0';
    return at;
}

/* Copies, since programs overwrite their environment. `chosen` is the library that --abi names. */
static char folder[PATH_MAX], chosen[PATH_MAX];
static const ElfW(auxv_t) *auxiliary;
static char **program_arguments, **program_variables;

__attribute__((constructor)) static void read_environment(int count, char **arguments, char **variables) {
    const char *value, *soname = NULL;
    program_arguments = arguments, program_variables = variables;
    for (; *variables; variables++) {
        if ((value = after(*variables, "SMPI_LIBRARY_FOLDER="))) put(folder, put(folder, 0, value), "/");
        if ((value = after(*variables, "SMPI_ABI_LIBRARY="))) soname = value;
    }
    auxiliary = (const ElfW(auxv_t) *)(variables + 1);
    if (soname) put(chosen, put(chosen, 0, folder), soname);
}

unsigned la_version(unsigned version) {
    return version < LAV_CURRENT ? version : LAV_CURRENT;
}

/* Our file for libNAME.so.MAJOR, with or without further numbers. */
static char *stand_in(const char *file) {
    static char path[PATH_MAX];
    size_t start = put(path, 0, folder);
    put(path, start, file);
    for (char *end = path + start; *end; end++)
        if (after(end, ".so.")) {
            for (end += 4; *end && *end != '.'; end++) {}
            *end = '\0';
            return system_call(SYS_faccessat, AT_FDCWD, (long)path, R_OK, 0) == 0 ? path : NULL;
        }
    return NULL;
}

/* A bare libmpi.so has the ABI of what it links to. */
static char *stand_in_for_target(const char *link) {
    static char path[PATH_MAX], target[PATH_MAX];
    put(path, 0, link);
    for (int depth = 0; depth < 8; depth++) {
        long length = system_call(SYS_readlinkat, AT_FDCWD, (long)path, (long)target, PATH_MAX - 1);
        if (length < 0) break;
        target[length] = '\0';
        put(path, *target == '/' ? 0 : file_of(path) - path, target);
    }
    return stand_in(file_of(path));
}

char *la_objsearch(const char *name, uintptr_t *cookie, unsigned origin) {
    const char *file = file_of(name);
    if (!after(file, "libmpi") || after(name, folder)) return (char *)name;
    char *ours = stand_in(file);
    if (!ours && file != name) ours = stand_in_for_target(name);

    /* Every stand-in needs the real library, which has the standard ABI's name. */
    int replaceable = (ours && !after(file, "libmpi_abi.")) || after(file, "libmpi.so");
    if (*chosen && replaceable) return chosen;
    return ours ? ours : (char *)name;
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
        if (symbols[index].st_shndx != SHN_UNDEF && equal(names + symbols[index].st_name, name))
            return 1;
    return 0;
}

static ElfW(Addr) auxiliary_value(ElfW(Addr) type) {
    const ElfW(auxv_t) *entry = auxiliary;
    while (entry->a_type != type && entry->a_type != AT_NULL) entry++;
    return entry->a_un.a_val;
}

/* Looks among the program's constants for the marks that the launcher's takeover/executable.rs
   explains. Our own commands hold them too. */
static int holds_mpi(const struct link_map *program) {
    int marked = 0;
    const ElfW(Phdr) *segment = (const ElfW(Phdr) *)auxiliary_value(AT_PHDR);
    for (int left = auxiliary_value(AT_PHNUM); left > 0; left--, segment++) {
        int only_code = segment->p_flags & PF_X && segment->p_offset > 0;
        if (segment->p_type != PT_LOAD || segment->p_flags & PF_W || only_code) continue;
        const char *text = (const char *)(program->l_addr + segment->p_vaddr);
        for (size_t at = 0; at + 16 < segment->p_filesz; at++) {
            if (text[at + 4] != '_') continue;
            if (after(text + at, "smpi_enter")) return 0;
            marked |= after(text + at, "MPII_Init_thread") || after(text + at, "MPIR_Init_thread") ||
                      after(text + at, "ompi_mpi_init: ");
        }
    }
    return marked;
}

/* Profiling tools define MPI_Init too, but only an MPI library defines PMPI_Init. */
static int is_foreign_mpi(const struct link_map *library) {
    return defines(library, "PMPI_Init") && !defines(library, "smpi_abi") && !defines(library, "smpi_enter");
}

static void refuse(const char *subject, const char *cause) {
    static char line[PATH_MAX];
    size_t length = put(line, put(line, put(line, 0, "smpi: cannot take over "), subject), cause);
    system_call(SYS_write, STDERR_FILENO, (long)line, length, 0);
    system_call(SYS_exit_group, 126, 0, 0, 0);
}

/* With an auditor, glibc before 2.41 lays out thread-local storage before it has seen the program's
   libraries, so their initial-exec variables must fit in a reserve. Every thread's stack pays for
   that reserve, so it is small, and a program that needs more starts again with as much as it needs.
   A sanitizer needs up to a megabyte. */
#define TUNABLES "GLIBC_TUNABLES="
#define RESERVE "glibc.rtld.optional_static_tls="
#define SPARE_TLS 16384

/* Until the program's own libraries are all loaded. None of its code has run by then. */
static int is_starting = 1;

void la_activity(uintptr_t *cookie, unsigned activity) {
    if (activity == LA_ACT_CONSISTENT) is_starting = 0;
}

static size_t static_tls_of(const struct link_map *library) {
    const ElfW(Dyn) *entry = library->l_ld;
    while (entry && entry->d_tag != DT_NULL && entry->d_tag != DT_FLAGS) entry++;
    if (!entry || entry->d_tag != DT_FLAGS || !(entry->d_un.d_val & DF_STATIC_TLS) || !library->l_addr) return 0;
    /* A library's first segment starts with its header. */
    const ElfW(Ehdr) *header = (const ElfW(Ehdr) *)library->l_addr;
    const ElfW(Phdr) *segments = (const ElfW(Phdr) *)(library->l_addr + header->e_phoff);
    for (int i = 0; i < header->e_phnum; i++)
        if (segments[i].p_type == PT_TLS) return segments[i].p_memsz + segments[i].p_align;
    return 0;
}

/* The last setting counts. The launcher always gives one, in decimal. */
static size_t reserve_in(const char *tunables) {
    size_t reserve = 0;
    for (const char *digits; *tunables; tunables++)
        if ((digits = after(tunables, RESERVE)))
            for (reserve = 0; *digits >= '0' && *digits <= '9'; digits++) reserve = reserve * 10 + *digits - '0';
    return reserve;
}

static void ensure_static_tls(size_t needed) {
    static char setting[PATH_MAX], program[PATH_MAX];
    char **variable = program_variables, digits[24] = "", *first = digits + sizeof digits - 1;
    while (*variable && !after(*variable, TUNABLES)) variable++;
    if (!*variable || needed <= reserve_in(*variable)) return;
    for (size_t rest = needed + SPARE_TLS; rest; rest /= 10) *--first = '0' + rest % 10;
    size_t length = put(setting, put(setting, put(setting, 0, *variable), ":" RESERVE), first);
    if (length == PATH_MAX - 1) return;
    if (system_call(SYS_readlinkat, AT_FDCWD, (long)"/proc/self/exe", (long)program, PATH_MAX - 1) < 0) return;
    char *before = *variable;
    *variable = setting;
    system_call(SYS_execve, (long)program, (long)program_arguments, (long)program_variables, 0);
    /* The loader will name the library that does not fit. */
    *variable = before;
}

unsigned la_objopen(struct link_map *map, Lmid_t namespace, uintptr_t *cookie) {
    /* If the loader itself was run, the auxiliary vector does not describe the program. */
    if (!*map->l_name && auxiliary_value(AT_BASE) && holds_mpi(map))
        refuse("this program", ", because MPI is linked into it statically\n");
    static size_t static_tls;
    if (is_starting && *map->l_name && auxiliary_value(AT_BASE)) ensure_static_tls(static_tls += static_tls_of(map));
    if (!*chosen && is_foreign_mpi(map))
        refuse(*map->l_name ? map->l_name : "this program",
               ", an MPI library of unknown ABI: if it has MPICH's or Open MPI's, say so with --abi\n");
    return 0;
}
