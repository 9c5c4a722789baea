/* Long computation on symbolic data that no branch depends on: the cost of building expressions. */
#ifndef SIZE
#define SIZE 200000
#endif
#define INPUT_SIZE 16
#include "harness.h"

static volatile uint32_t sink;

static int run(const uint8_t *in) {
    uint32_t a = 1, b = 2;
    for (int i = 0; i < SIZE; i++) {
        a = (a << 7 | a >> 25) + in[i & 15];
        b = (b ^ a) * 0x9e3779b1;
    }
    sink = b;
    if (in[3] == 'x') { step(0); return 42; }
    return 0;
}
