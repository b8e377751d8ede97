/* Assertions for the tests' C programs. */
#pragma once
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK_EQ(actual, expected)                                                       \
    do {                                                                                 \
        long long actual_ = (long long)(actual), expected_ = (long long)(expected);      \
        if (actual_ != expected_) {                                                      \
            fprintf(stderr, "%s:%d: %s is %lld, not %lld\n", __FILE__, __LINE__, #actual, \
                    actual_, expected_);                                                 \
            exit(1);                                                                     \
        }                                                                                \
    } while (0)

#define CHECK(condition) CHECK_EQ(!!(condition), 1)
