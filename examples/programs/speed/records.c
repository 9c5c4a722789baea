/* Records of a type, a length and a value, some of which point back: lengths and offsets come from the input. */
#define INPUT_SIZE 14
#include "harness.h"

static int run(const uint8_t *in) {
    int count = 0;
    for (unsigned at = 0; at + 2 <= INPUT_SIZE; count++) {
        unsigned type = in[at], length = in[at + 1];
        step(0);
        at += 2;
        if (length > INPUT_SIZE - at) return 1;
        if (type == 1) step(1);
        else if (type == 2) {
            if (length != 1) return 2;
            if (in[at] >= at) return 3;
            if (in[in[at]] == 1) step(2);
            else step(3);
        } else if (type == 3) {
            if (length < 2) return 4;
            if (in[at] == in[at + length - 1]) step(4);
            else step(5);
        } else return 5;
        at += length;
    }
    return 10 + count;
}
