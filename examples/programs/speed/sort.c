/* Insertion sort, SIZE! paths: constraints that relate input bytes to each other. */
#ifndef SIZE
#define SIZE 7
#endif
#define INPUT_SIZE SIZE
#include "harness.h"

static int run(const uint8_t *in) {
    uint8_t a[SIZE];
    for (int i = 0; i < SIZE; i++) {
        int j = i;
        for (; j > 0 && a[j - 1] > in[i]; j--) { step(i); a[j] = a[j - 1]; }
        a[j] = in[i];
    }
    return 0;
}
