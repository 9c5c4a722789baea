// A fault reaches the handler that the program installed.
// run: --sym-stdin 1
// outcomes: 0 42 7
#include <signal.h>
#include <stdint.h>
#include <unistd.h>

static void on_fault(int number) { _exit(number == SIGFPE ? 7 : 255); }

int main(void) {
    uint8_t byte;
    if (read(0, &byte, 1) != 1) return 255;
    signal(SIGFPE, on_fault);
    volatile int divisor = byte - 'M';
    return 84 / divisor == 42 ? 42 : 0;
}
