// A symbolic argument through libc string routines, with a three-way result.
// run: --sym-arg 4
// outcomes: 42 1 2 3
#include <string.h>

int main(int argc, char **argv) {
    if (argc != 2) return 255;
    int order = strcmp(argv[1], "-v");
    if (order == 0) return 42;
    if (order < 0) return 1;
    return (unsigned char)argv[1][0] < 0x80 ? 2 : 3;
}
