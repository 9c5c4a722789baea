// strncpy pads with zeros; strcpy leaves the bytes after its terminator alone.
// run: --sym-stdin 32
// outcomes: 42 1 0
// paths: 12
#include <string.h>
#include <unistd.h>

int main(void) {
    static char text[33], padded[40], plain[40];
    if (read(0, text, 32) != 32) return 255;
    memset(padded, '#', sizeof padded);
    memset(plain, '#', sizeof plain);
    volatile size_t limit = 16;
    strncpy(padded, text, limit);
    strcpy(plain, text);
    if (padded[16] != '#' || (padded[2] == 0 && padded[15] != 0)) return 99;
    if (padded[15] != 0) return 1;
    return plain[1] == 'b' && plain[2] == 0 && plain[3] == '#' && plain[32] == '#' ? 42 : 0;
}
