/* Two paths and no work: the engine's fixed cost. */
#define INPUT_SIZE 4
#include "harness.h"

static int run(const uint8_t *in) {
    if (in[0] + (in[1] << 8) + (in[2] << 16) == 0x5e2e01) { step(0); return 42; }
    return 0;
}
