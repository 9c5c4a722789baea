/* Keys go into a hash table with open addressing: loads and stores at addresses that a hash gives. */
#define INPUT_SIZE 12
#include "harness.h"

static int run(const uint8_t *in) {
    uint16_t keys[16] = {0};
    int stored = 0;
    for (int at = 0; at < INPUT_SIZE; at += 2) {
        uint16_t key = in[at] | in[at + 1] << 8 | 0x8000;
        for (unsigned slot = key * 2654435761u >> 28;; slot = (slot + 1) & 15) {
            if (keys[slot] == 0) { step(0); keys[slot] = key; stored++; break; }
            if (keys[slot] == key) { step(1); break; }
            step(2);
        }
    }
    return stored;
}
