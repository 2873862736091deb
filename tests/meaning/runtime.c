/* What a kernel needs to run under LLVM's JIT: see cpu.py. */

#include <math.h>
#include <setjmp.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BUFFER_ALIGNMENT 256
#define MAX_BRANCHES 100000 /* in a thread */

typedef void Kernel(void *input, void *output);

void run_kernel(Kernel *kernel, int rows, size_t input_size, size_t output_size);
int current_row(void);
void count_branch(void);
float __truncdfbf2(double x);
float __truncsfbf2(float x);

static int row;
static int branches;
static jmp_buf too_long;

static char *new_buffer(size_t size) {
    void *buffer;

    if (posix_memalign(&buffer, BUFFER_ALIGNMENT, size))
        abort();
    return memset(buffer, 0, size);
}

static bool run_threads(Kernel *kernel, int rows, char *input, char *output) {
    if (setjmp(too_long))
        return false;
    for (row = 0; row < rows; row++) {
        branches = 0;
        kernel(input, output);
    }
    return true;
}

/*
 * Reads the input from standard input and runs one thread after another. Writes a byte that says
 * whether they finished, and if so the output.
 */
void run_kernel(Kernel *kernel, int rows, size_t input_size, size_t output_size) {
    char *input = new_buffer(input_size), *output = new_buffer(output_size);

    if (fread(input, 1, input_size, stdin) != input_size)
        abort();

    bool finished = run_threads(kernel, rows, input, output);

    putchar(finished);
    if (finished)
        fwrite(output, output_size, 1, stdout);
    free(input);
    free(output);
}

int current_row(void) {
    return row;
}

void count_branch(void) {
    if (++branches > MAX_BRANCHES)
        longjmp(too_long, 1);
}

static float from_bits(uint32_t bits) {
    float x;

    memcpy(&x, &bits, sizeof x);
    return x;
}

/* By arithmetic, where the rewrites work on bits. */
static uint16_t round_to_bfloat(long double x) {
    int exponent;
    uint32_t bits;

    frexpl(x, &exponent);

    long double unit = ldexpl(1, (exponent < -125 ? -125 : exponent) - 8);
    float rounded = isfinite(x) ? (float)(rintl(x / unit) * unit) : (float)x;

    memcpy(&bits, &rounded, sizeof bits);
    return bits >> 16;
}

/* Older libgcc lacks these two. A bfloat is returned in the low bits of a float's register. */
float __truncdfbf2(double x) {
    return from_bits(round_to_bfloat(x));
}

float __truncsfbf2(float x) {
    return __truncdfbf2(x);
}
