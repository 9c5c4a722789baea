/* A function worth calling on its own: `main` never gives it the user's data. */
#include <stdint.h>

int accepts(const uint8_t *packet, uint32_t length) {
    if (length < 3 || length > 6 || packet[0] != 0x7e) return 0;
    uint8_t sum = 0;
    for (uint32_t i = 0; i < length; i++) sum += packet[i];
    return sum == length;
}

int main(void) { return accepts((const uint8_t *)"", 0); }
