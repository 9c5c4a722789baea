/* 2^SIZE paths, with a number to factor for each pair of them: many queries of similar cost. */
#ifndef SIZE
#define SIZE 9
#endif
#define INPUT_SIZE (SIZE + 3)
#include "../speed/harness.h"

static int run(const uint8_t *in) {
    uint32_t chosen = 0;
    for (int i = 0; i < SIZE - 1; i++)
        if (in[4 + i] > 99) {
            step(i);
            chosen |= 1 << i;
        }
    uint32_t x = in[0] | in[1] << 8, y = in[2] | in[3] << 8;
    if (x * y == (4001 + 14 * chosen) * (5021 + 22 * chosen)) step(SIZE);
    return 0;
}
