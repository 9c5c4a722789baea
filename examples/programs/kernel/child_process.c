// Symbolic data crosses fork and a pipe.
// run: --sym-stdin 1
// outcomes: 0 42
#include <stdint.h>
#include <sys/wait.h>
#include <unistd.h>

int main(void) {
    uint8_t byte;
    int ends[2], status;
    if (read(0, &byte, 1) != 1 || pipe(ends)) return 255;
    if (fork() == 0) {
        byte ^= 0x20;
        _exit(write(ends[1], &byte, 1) != 1);
    }
    if (read(ends[0], &byte, 1) != 1 || wait(&status) < 0 || status) return 255;
    return byte == 'q' ? 42 : 0;
}
