// Chained table lookups stay one expression: they do not fork once per index.
// run: --sym-stdin 2
// outcomes: 42 0
// paths: 4
#include <stdint.h>
#include <unistd.h>

static uint8_t outer[256], inner[256];

static uint8_t mix(uint8_t a, uint8_t b) { return outer[inner[a] ^ outer[inner[b]]]; }

int main(void) {
    for (int i = 0; i < 256; i++) { outer[i] = i * 167 + 13; inner[i] = (i * i + i) / 2; }
    uint8_t in[2];
    if (read(0, in, 2) != 2) return 255;
    return mix(in[0], in[1]) == mix(0x11, 0x22) ? 42 : 0;
}
