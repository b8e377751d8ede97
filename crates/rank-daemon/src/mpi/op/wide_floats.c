/* Arithmetic on the 16-byte floating-point formats, which Rust lacks. */
#include <float.h>
#include <string.h>

#if LDBL_MANT_DIG == 113
typedef long double quad;
#else
typedef __float128 quad;
#endif

typedef struct { unsigned char bytes[16]; } wide;

/* An x87 number fills 10 bytes. The rest is zeroed, so that results are reproducible. */
#define EXTENDED_BYTES (LDBL_MANT_DIG == 64 ? 10 : 16)

#define OPERATION(name, type, used, operation, symbol)  \
    wide smpi_##name##_##operation(wide a, wide b)      \
    {                                                   \
        type value = load_##name(a) symbol load_##name(b); \
        wide result = {{0}};                            \
        memcpy(&result, &value, used);                  \
        return result;                                  \
    }

#define FORMAT(name, type, used)                                          \
    _Static_assert(sizeof(type) == sizeof(wide), #type " has 16 bytes");  \
    static type load_##name(wide from)                                    \
    {                                                                     \
        type value;                                                       \
        memcpy(&value, &from, sizeof value);                              \
        return value;                                                     \
    }                                                                     \
    _Bool smpi_##name##_at_most(wide a, wide b)                           \
    {                                                                     \
        return __builtin_islessequal(load_##name(a), load_##name(b));     \
    }                                                                     \
    OPERATION(name, type, used, plus, +)                                  \
    OPERATION(name, type, used, minus, -)                                 \
    OPERATION(name, type, used, times, *)

FORMAT(extended, long double, EXTENDED_BYTES)
FORMAT(quad, quad, 16)
