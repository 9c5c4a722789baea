// No hidden cap on string length.
// run: --sym-stdin 255
// outcomes: 42 0
// paths: 3
#include <string.h>
#include <unistd.h>

int main(void) {
    static char text[256];
    if (read(0, text, 255) != 255) return 255;
    return strlen(text) == 200 ? 42 : 0;
}
