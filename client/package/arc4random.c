/* For the bundle: LLVM and libstdc++ call this function, which glibc has only from 2.36. */

#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

uint32_t bundled_arc4random(void) __asm__("arc4random");

uint32_t bundled_arc4random(void) {
    uint32_t number;

    if (getentropy(&number, sizeof number) < 0)
        abort();
    return number;
}
