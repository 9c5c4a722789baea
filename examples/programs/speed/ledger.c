/* Signed 32-bit amounts are booked to a 64-bit balance, with limits, fees and interest. */
#define INPUT_SIZE 20
#include "harness.h"

static int run(const uint8_t *in) {
    int64_t balance = 1000;
    for (int at = 0; at < INPUT_SIZE; at += 4) {
        int32_t amount = in[at] | in[at + 1] << 8 | in[at + 2] << 16 | (uint32_t)in[at + 3] << 24;
        if (amount < -1000000) { step(0); continue; }
        if (balance + amount < -5000) { step(1); balance -= 25; continue; }
        if (amount < 0) { step(2); balance += amount; }
        else if (amount > balance * 2) { step(3); balance += amount - amount / 64; }
        else { step(4); balance += amount; }
    }
    if (balance > 3000000000) { step(5); return 1; }
    return 0;
}
