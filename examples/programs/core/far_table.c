// An indirect call through a table whose live entries lie far apart.
// run: --sym-stdin 1
// outcomes: 10 11 12 SIGSEGV
#include <stdint.h>
#include <unistd.h>

static int first(void) { return 10; }
static int middle(void) { return 11; }
static int last(void) { return 12; }
static int (*volatile handlers[256])(void) = {[0] = first, [129] = middle, [255] = last};

int main(void) {
    uint8_t index;
    if (read(0, &index, 1) != 1) return 255;
    return handlers[index]();
}
