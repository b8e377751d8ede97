/* A test program is a list of named cases, and runs the one that its argument names. */
#pragma once
#include "check.h"

#ifndef THREAD_LEVEL
#define THREAD_LEVEL MPI_THREAD_SINGLE
#endif

static int rank, size;

struct test_case {
    const char *name;
    void (*run)(void);
};

#define CASE(name) {#name, name}

#define RUN_CASES(...)                                              \
    int main(int argc, char **argv) {                               \
        struct test_case cases[] = {__VA_ARGS__};                   \
        int provided;                                               \
        MPI_Init_thread(&argc, &argv, THREAD_LEVEL, &provided);     \
        MPI_Comm_rank(MPI_COMM_WORLD, &rank);                       \
        MPI_Comm_size(MPI_COMM_WORLD, &size);                       \
        MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN); \
        for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)   \
            if (strcmp(cases[i].name, argv[1]) == 0) {              \
                cases[i].run();                                     \
                return MPI_Finalize();                              \
            }                                                       \
        return 2;                                                   \
    }

#define OK(call) CHECK_EQ(call, MPI_SUCCESS)

static inline int rank_in(MPI_Comm comm) {
    int value;
    OK(MPI_Comm_rank(comm, &value));
    return value;
}

static inline int size_of(MPI_Comm comm) {
    int value;
    OK(MPI_Comm_size(comm, &value));
    return value;
}

static inline MPI_Comm duplicate(MPI_Comm comm) {
    MPI_Comm copy;
    OK(MPI_Comm_dup(comm, &copy));
    return copy;
}
