// Every crash is a result: none is avoided by default.
// run: --sym-stdin 5
// outcomes: SIGABRT SIGSEGV SIGILL 0
#include <stdlib.h>
#include <unistd.h>

int main(void) {
    char in[5];
    if (read(0, in, 5) != 5) return 255;
    if (in[0] == 'c' && in[1] == 'r' && in[2] == 'a' && in[3] == 's' && in[4] == 'h') abort();
    char *volatile constant = "read-only";
    if (in[0] == 'w') *(volatile char *)constant = 'x';
    if (in[0] == 'u') __builtin_trap();
    return 0;
}
