// Accepts one serial number of 12 characters, which appears nowhere in the program.
#include <stdint.h>
#include <stdio.h>

static const uint8_t scrambled[12] = {0x3b, 0x9e, 0x7d, 0xe2, 0xe7, 0xab, 0xcd, 0x67, 0x7f, 0xdc, 0x77, 0x7d};

static int is_valid(const char *serial) {
    uint8_t state = 0x5e;
    for (size_t i = 0; i < sizeof scrambled; i++) {
        state = state * 5 + (serial[i] ^ i);
        if (state != scrambled[i]) return 0;
    }
    return 1;
}

int main(void) {
    char serial[sizeof scrambled];
    if (fread(serial, sizeof serial, 1, stdin) != 1 || !is_valid(serial)) {
        puts("Wrong.");
        return 1;
    }
    puts("Correct!");
    return 0;
}
