/* Word-wide arithmetic over shared inputs, 2^SIZE paths: the time goes to the solver. */
#ifndef SIZE
#define SIZE 9
#endif
#define INPUT_SIZE 12
#include "harness.h"

static uint32_t word(const uint8_t *p) { return p[0] | p[1] << 8 | p[2] << 16 | (uint32_t)p[3] << 24; }

static int run(const uint8_t *in) {
    uint32_t x = word(in), y = word(in + 4), z = word(in + 8);
    for (int i = 0; i < SIZE; i++) {
        x = x * 33 + (y ^ (z >> 3));
        y = (y << 5 | y >> 27) + z;
        if (((x ^ y) & 0xff00) < 0x3000) step(i);
    }
    return 0;
}
