/* A backtracking matcher whose pattern is the input: many branches that are already decided. */
#ifndef SIZE
#define SIZE 6
#endif
#define INPUT_SIZE SIZE
#include "harness.h"

static const uint8_t *end;

static int match(const uint8_t *pattern, const char *text) {
    if (pattern == end) return *text == 0;
    if (*pattern == '*') {
        step(0);
        do
            if (match(pattern + 1, text)) return 1;
        while (*text++);
        return 0;
    }
    if (*text == 0) return 0;
    if (*pattern == '?') step(1);
    else if (*pattern == (uint8_t)*text) step(2);
    else { step(3); return 0; }
    return match(pattern + 1, text + 1);
}

static int run(const uint8_t *in) {
    end = in + SIZE;
    return match(in, "abracadabra.txt");
}
