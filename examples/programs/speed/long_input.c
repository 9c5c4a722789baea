/* Reads all of a long input, and branches on a few of its bytes. */
#include <stdint.h>
#include <unistd.h>

static uint8_t input[SIZE];
static volatile uint8_t sink;

int main(void) {
    for (long done = 0, more; (more = read(0, input + done, SIZE - done)) > 0;) done += more;
    for (int i = 0; i < SIZE; i++) sink = input[i] ^ 0x20;
    for (int i = 0; i < 4; i++)
        if (input[SIZE / 4 * i] == 'x') sink = 0;
    return 0;
}
