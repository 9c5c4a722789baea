/* Independent branches, 2^SIZE paths: the cost of a fork. */
#ifndef SIZE
#define SIZE 15
#endif
#define INPUT_SIZE SIZE
#include "harness.h"

static int run(const uint8_t *in) {
    for (int i = 0; i < SIZE; i++)
        if (in[i] > 40 + 9 * i) step(i);
    return 0;
}
