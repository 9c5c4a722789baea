/* Signed 16-bit points are tested against a rectangle, and against the line through the two before. */
#define INPUT_SIZE 16
#include "harness.h"

static int run(const uint8_t *in) {
    int16_t x[INPUT_SIZE / 4], y[INPUT_SIZE / 4];
    int inside = 0;
    for (int i = 0; i < INPUT_SIZE / 4; i++) {
        x[i] = in[4 * i] | in[4 * i + 1] << 8;
        y[i] = in[4 * i + 2] | in[4 * i + 3] << 8;
        if (x[i] < -320) step(0);
        else if (x[i] > 320) step(1);
        else if (y[i] < -200) step(2);
        else if (y[i] > 200) step(3);
        else { step(4); inside++; }
        if (i < 2) continue;
        int64_t turn = (int64_t)(x[i - 1] - x[i - 2]) * (y[i] - y[i - 2]) - (int64_t)(y[i - 1] - y[i - 2]) * (x[i] - x[i - 2]);
        if (turn > 0) step(5);
        else step(6);
    }
    return inside;
}
