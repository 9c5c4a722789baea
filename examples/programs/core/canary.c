// An overflow under the stack protector aborts: the input cannot know the canary.
// run: --sym-stdin 64
// outcomes: SIGABRT 0
// skip: musl
#include <unistd.h>

static char in[64];
static volatile int i, count;

__attribute__((noinline, optimize("stack-protector-all"))) static void copy(void) {
    volatile char name[16];
    for (i = 0; i < count; i++) name[i] = in[i];
}

int main(void) {
    if (read(0, in, 64) != 64) return 255;
    if (in[0] == '!') count = 64;
    if (count) copy();
    return 0;
}
