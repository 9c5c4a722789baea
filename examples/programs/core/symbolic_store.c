// Stores at symbolic addresses, read back at another.
// run: --sym-stdin 3
// outcomes: 42 1 0
#include <stdint.h>
#include <unistd.h>

int main(void) {
    uint8_t in[3];
    volatile uint16_t counts[16] = {0};
    if (read(0, in, 3) != 3) return 255;
    counts[in[0] & 15] += 300;
    counts[in[1] & 15] += 300;
    uint16_t count = counts[in[2] & 15];
    return count == 600 ? 42 : count == 300;
}
