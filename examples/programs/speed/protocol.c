/* A connection's state machine, driven by a table, with a sequence number that each packet must match. */
#define INPUT_SIZE 12
#include "harness.h"

enum { CLOSED, LISTENING, HALF_OPEN, OPEN, CLOSING, BROKEN };

static const uint8_t next[5][4] = {
    {LISTENING, BROKEN, BROKEN, CLOSED},  {LISTENING, HALF_OPEN, BROKEN, CLOSED}, {BROKEN, HALF_OPEN, OPEN, LISTENING},
    {OPEN, BROKEN, OPEN, CLOSING},        {BROKEN, CLOSING, CLOSED, CLOSING},
};

static int run(const uint8_t *in) {
    int state = CLOSED;
    unsigned expected = 0;
    for (int at = 0; at < INPUT_SIZE; at++) {
        unsigned sequence = in[at] >> 2;
        switch (next[state][in[at] & 3]) {
        case CLOSED: step(0); state = CLOSED; break;
        case LISTENING: step(1); state = LISTENING; break;
        case HALF_OPEN: step(2); state = HALF_OPEN; expected = sequence + 1; break;
        case OPEN:
            if (sequence != (expected++ & 63)) return 2;
            step(3);
            state = OPEN;
            break;
        case CLOSING: step(4); state = CLOSING; break;
        default: return 1;
        }
    }
    return 10 + state;
}
