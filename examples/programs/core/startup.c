// Thread-local data, constructors, longjmp and atexit around one symbolic byte.
// run: --sym-stdin 1
// outcomes: 42 0
// paths: 2
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static __thread int zeroed;
static __thread int seeded = 100;
static jmp_buf back;
static volatile int code;

__attribute__((constructor)) static void before(void) { zeroed += 7; }
static void after(void) { puts("bye"); }
__attribute__((noinline)) static void leave(int c) {
    if (c == zeroed + seeded) longjmp(back, 1);
}

int main(void) {
    atexit(after);
    if (setjmp(back)) code = 42;
    else leave(getchar());
    return code;
}
