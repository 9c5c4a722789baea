// memcpy with a symbolic length does not fork once per length.
// run: --sym-stdin 1
// outcomes: 42 0
// paths: 4
#include <stdint.h>
#include <string.h>
#include <unistd.h>

int main(void) {
    static char source[256], target[256];
    uint8_t length;
    if (read(0, &length, 1) != 1) return 255;
    memset(source, 'x', sizeof source);
    void *(*volatile copy)(void *, const void *, size_t) = memcpy;
    copy(target, source, length);
    return (target[99] == 'x') & (target[100] == 0) ? 42 : 0;
}
