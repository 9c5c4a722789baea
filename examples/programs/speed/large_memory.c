/* Fills SIZE MiB, and then each path writes to a few places in them. */
#define INPUT_SIZE 12
#include "harness.h"

static volatile uint64_t words[(SIZE << 20) / 8];

static int run(const uint8_t *in) {
    const uint64_t count = sizeof words / 8;
    for (uint64_t i = 0; i < count; i++) words[i] = i;
    for (int i = 0; i < INPUT_SIZE; i++)
        if (in[i] == 'x') words[count / INPUT_SIZE * i]++;
    return 0;
}
