// A guard against a zero divisor still leaves INT_MIN / -1 to fault.
// run: --sym-stdin 8
// outcomes: SIGFPE 42 0 7
#include <stdint.h>
#include <unistd.h>

int main(void) {
    int32_t v[2];
    if (read(0, v, sizeof v) != sizeof v) return 255;
    if (v[1] == 0) return 7;
    volatile int32_t divisor = v[1];
    return v[0] / divisor == 42 ? 42 : 0;
}
