/* A branch on each of very many bytes, so that one path is long. */
#include <stdint.h>
#include <unistd.h>

static uint8_t input[SIZE];
static volatile int count;

int main(void) {
    for (long done = 0, more; (more = read(0, input + done, SIZE - done)) > 0;) done += more;
    for (int i = 0; i < SIZE; i++)
        if (input[i] == 'x') count++;
    return 0;
}
