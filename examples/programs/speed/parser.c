/* A recursive-descent parser for nested lists: the shape of most real input handling. */
#ifndef SIZE
#define SIZE 7
#endif
#define INPUT_SIZE SIZE
#include "harness.h"

static const uint8_t *at, *end;

static int value(void);

static int list(uint8_t close) {
    for (;;) {
        if (at == end) return 1;
        if (*at == close) { step(1); at++; return 0; }
        int error = value();
        if (error) return error;
        if (at != end && *at == ',') { step(2); at++; }
    }
}

static int string(void) {
    while (at != end) {
        uint8_t c = *at++;
        if (c == '"') { step(3); return 0; }
        if (c < ' ') { step(4); return 2; }
        if (c == '\\' && at != end) { step(5); at++; }
        step(6);
    }
    return 3;
}

static int value(void) {
    while (at != end && *at == ' ') { step(7); at++; }
    if (at == end) return 4;
    uint8_t c = *at++;
    if (c == '[') { step(8); return list(']'); }
    if (c == '(') { step(9); return list(')'); }
    if (c == '"') { step(10); return string(); }
    if ((uint8_t)(c - '0') < 10) {
        do step(11); while (at != end && (uint8_t)(*at - '0') < 10 && at++);
        return 0;
    }
    if ((uint8_t)((c | 32) - 'a') < 26) { step(12); return 0; }
    step(13);
    return 5;
}

static int run(const uint8_t *in) {
    at = in;
    end = in + SIZE;
    return value();
}
