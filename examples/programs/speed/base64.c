/* Decodes base64 through a table, and then looks at the decoded bytes. */
#define INPUT_SIZE 8
#include "harness.h"

static int run(const uint8_t *in) {
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    static int8_t values[256];
    uint8_t out[INPUT_SIZE];
    uint32_t bits = 0;
    int held = 0, length = 0;
    for (int i = 0; i < 64; i++) values[(uint8_t)digits[i]] = i + 1;
    for (int at = 0; at < INPUT_SIZE; at++) {
        if (in[at] == '=') { step(0); break; }
        if (in[at] == '\n') { step(1); continue; }
        if (!values[in[at]]) return 1;
        step(2);
        bits = bits << 6 | (values[in[at]] - 1);
        if ((held += 6) >= 8) out[length++] = bits >> (held -= 8);
    }
    for (int at = 0; at < length; at++) {
        if (out[at] == '/') step(3);
        else if (out[at] < ' ') step(4);
        else step(5);
    }
    return 10 + length;
}
