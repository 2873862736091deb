/* Takes the place of csmith.h, which needs a C library, and makes a program into a kernel. */

#include <float.h>
#include <limits.h>
#include <stdint.h>

/* What Csmith's safe arithmetic expects. */
#define STATIC static
#define FUNC_NAME(name) (safe_##name)
#define UNDEFINED(fallback) (fallback)
#define LOG_EXEC
#define LOG_INDEX
#define assert(condition)
#define fabs __builtin_fabs
#define fabsf __builtin_fabsf
#define ldexp __builtin_ldexp
#define ldexpf __builtin_ldexpf

#include <safe_math.h>

static uint64_t *checksum;

static void add_to_checksum(uint64_t value) {
    *checksum = (*checksum << 7 | *checksum >> 57) * 1000003 + value;
}

/* What its main() calls. */
#define transparent_crc(value, name, verbose) add_to_checksum(value)
#define crc32_gentab()
#define platform_main_begin()
#define platform_main_end(sum, verbose)
#define printf(...)

#ifdef __NVPTX__
#define GLOBAL __attribute__((nvptx_kernel))
#else
#define GLOBAL
#endif

#define KERNEL(name)                                                                               \
    GLOBAL void name(const void *input, uint64_t *output) {                                        \
        checksum = output;                                                                         \
        name##_main();                                                                             \
    }
