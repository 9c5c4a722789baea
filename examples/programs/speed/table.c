/* A table-driven CRC that must hit one value: loads at symbolic addresses. */
#define INPUT_SIZE 4
#include "harness.h"

static uint32_t table[256];

static int run(const uint8_t *in) {
    for (uint32_t i = 0; i < 256; i++) {
        uint32_t c = i;
        for (int k = 0; k < 8; k++) c = c >> 1 ^ (0xedb88320 & -(c & 1));
        table[i] = c;
    }
    uint32_t crc = ~0u;
    for (int i = 0; i < INPUT_SIZE; i++) crc = crc >> 8 ^ table[(crc ^ in[i]) & 0xff];
    if (~crc == 0x5e2e2027) { step(0); return 42; }
    return 0;
}
