/* What every stand-in for another MPI library has. It describes its ABI to the real library, and
   its exported functions then pass along the pointer that it got back. */

typedef unsigned long word;

/* These two mirror src/abi/foreign.rs. */
struct constant_value {
    word constant; /* its position in the table */
    long c, fortran;
};

struct description {
    const char *name;
    int version, subversion;
    int handles_are_ints;
    struct { word len, source, tag, error, private; } status;
    const struct constant_value *values;
    word value_count;
};

const void *smpi_register_abi(const struct description *);
__attribute__((visibility("hidden"))) extern const void *caller_abi;

#define DESCRIBE(...)                                                                        \
    const struct description smpi_abi = {.version = VERSION, .subversion = SUBVERSION,       \
                                         .values = values,                                   \
                                         .value_count = sizeof values / sizeof *values,      \
                                         __VA_ARGS__};                                       \
    extern const struct description own __attribute__((alias("smpi_abi"), visibility("hidden"))); \
    __attribute__((constructor)) static void describe(void) { caller_abi = smpi_register_abi(&own); }

/* In these ABIs the predefined attribute callbacks are real functions. */
#define COPY_FUNCTION(name, copies)                                          \
    int name(word object, int key, void *state, void *in, void **out, int *flag) { \
        if ((*flag = copies)) *out = in;                                     \
        return 0;                                                            \
    }

/* Programs ask this before they pass device memory. */
int MPIX_Query_cuda_support(void) { return 0; }

/* The C++ bindings that MPI 3 removed work on top of the C ones, save where they take a callback. */
#define CXX_HOOK(name) \
    void name(void) { smpi_refuse("callbacks of the C++ bindings (namespace MPI) are not supported"); }
void smpi_refuse(const char *cause);
