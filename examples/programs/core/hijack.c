// A return address that the input controls is one crash, not one path for each address in libc.
// run: --sym-stdin 64
// outcomes: SIGSEGV 0
// paths: 4
// complete: no
#include <unistd.h>

static char in[64];
static volatile int i, count;

__attribute__((noinline, no_stack_protector)) static void copy(void) {
    volatile char name[16];
    for (i = 0; i < count; i++) name[i] = in[i];
}

int main(void) {
    if (read(0, in, 64) != 64) return 255;
    if (in[0] == '!') count = 64;
    if (count) copy();
    return 0;
}
