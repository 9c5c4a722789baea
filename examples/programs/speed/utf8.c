/* A strict UTF-8 decoder: masks and ranges on single bytes, then limits on the code point that they make. */
#define INPUT_SIZE 9
#include "harness.h"

static int run(const uint8_t *in) {
    int points = 0;
    for (int at = 0; at < INPUT_SIZE; points++) {
        uint32_t point = in[at++], least;
        int more;
        if (point < 0x80) {
            if (point == '\n') step(0);
            else step(1);
            continue;
        }
        if ((point & 0xe0) == 0xc0) { step(2); more = 1; least = 0x80; point &= 0x1f; }
        else if ((point & 0xf0) == 0xe0) { step(3); more = 2; least = 0x800; point &= 0x0f; }
        else if ((point & 0xf8) == 0xf0) { step(4); more = 3; least = 0x10000; point &= 0x07; }
        else return 1;
        if (at + more > INPUT_SIZE) return 2;
        while (more--) {
            if ((in[at] & 0xc0) != 0x80) return 3;
            step(5);
            point = point << 6 | (in[at++] & 0x3f);
        }
        if (point < least) return 4;
        if (point > 0x10ffff) return 5;
        if (point >= 0xd800 && point <= 0xdfff) return 6;
    }
    return 10 + points;
}
