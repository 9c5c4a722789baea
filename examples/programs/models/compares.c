// Comparisons are unsigned, stop at a symbolic terminator, and tell a string from its prefix.
// run: --sym-stdin 48
// outcomes: 42 1 2 0
// paths: 24
#include <string.h>
#include <unistd.h>

int main(void) {
    static char a[25], b[25];
    if (read(0, a, 24) != 24 || read(0, b, 24) != 24) return 255;
    volatile size_t length = 24;
    int order = strcmp(a, b);
    if (order == 0) return memcmp(a, b, length) != 0 ? 42 : 0;
    if ((unsigned char)a[0] == 0x80 && b[0] == 'a') return order > 0 ? 1 : 99;
    if (strncmp(a, b, length - 22) == 0 && a[2] == 0) return strncmp(a, b, length) < 0 ? 2 : 99;
    return 0;
}
