// An expression a million levels deep is built, evaluated and dropped without overflowing the stack.
// run: --sym-stdin 2
// outcomes: 42 0
#include <stdint.h>
#include <unistd.h>

int main(void) {
    uint8_t in[2];
    if (read(0, in, 2) != 2) return 255;
    uint32_t sum = in[0];
    for (uint32_t i = 0; i < 1000000; i++) sum = (sum << 3 | sum >> 29) ^ (sum + i);
    if (write(1, &sum, sizeof sum) != sizeof sum) return 255;
    return in[1] == 'Z' ? 42 : 0;
}
