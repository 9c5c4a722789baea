/* Frames that end in Fletcher's checksum over all that came before, and whose commands are then carried out. */
#define INPUT_SIZE 24
#include "harness.h"

static int run(const uint8_t *in) {
    unsigned low = 0, high = 0;
    int good = 0;
    for (const uint8_t *frame = in; frame < in + INPUT_SIZE; frame += 6) {
        for (int i = 0; i < 4; i++) {
            low = (low + frame[i]) % 255;
            high = (high + low) % 255;
        }
        if (frame[4] != low) { step(0); continue; }
        if (frame[5] != high) { step(1); continue; }
        good++;
        if (frame[0] == 'R') step(2);
        else if (frame[0] != 'W') step(3);
        else if (frame[1] > frame[2]) step(4);
        else step(5);
    }
    return good;
}
