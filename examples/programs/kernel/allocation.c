// A symbolic allocation size keeps all of its values.
// run: --sym-stdin 1
// outcomes: 0 42
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

int main(void) {
    uint8_t n;
    if (read(0, &n, 1) != 1) return 255;
    volatile char *block = malloc(n + 1);
    block[n] = 1;
    int code = n * block[n] == 100 ? 42 : 0;
    free((void *)block);
    return code;
}
