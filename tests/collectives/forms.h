/* Runs a collective in the form that the variable `form` names. */
#pragma once
#include "check.h"

enum { BLOCKING, NONBLOCKING, PERSISTENT, FORMS };

#define RUN(Name, name, ...)                                         \
    do {                                                             \
        MPI_Request request_ = MPI_REQUEST_NULL;                     \
        if (form == BLOCKING) MPI_##Name(__VA_ARGS__);               \
        if (form == NONBLOCKING) MPI_I##name(__VA_ARGS__, &request_); \
        if (form == PERSISTENT) {                                    \
            MPI_##Name##_init(__VA_ARGS__, MPI_INFO_NULL, &request_); \
            MPI_Start(&request_);                                    \
        }                                                            \
        MPI_Wait(&request_, MPI_STATUS_IGNORE);                      \
        if (form == PERSISTENT) MPI_Request_free(&request_);         \
    } while (0)
