// Flags that engines often get wrong: popcnt, widening imul, a rotate by a symbolic count, an empty rep.
// run: --sym-stdin 4
// outcomes: 0 1 2 3 4 5 6 7
#include <stdint.h>
#include <string.h>
#include <unistd.h>

int main(void) {
    struct { int16_t factor; uint8_t count, length; } in;
    if (read(0, &in, 4) != 4) return 255;
    uint8_t stale, overflow, carry, source = 1, target = 0;
    uint32_t bits = in.factor, rotated = 0;
    __asm__ volatile("stc; popcnt %1, %1; setc %0" : "=q"(stale), "+r"(bits) : : "cc");
    __asm__ volatile("imulw %2; seto %0" : "=c"(overflow), "+a"(in.factor) : "b"((int16_t)2) : "rdx", "cc");
    __asm__ volatile("stc; roll %%cl, %1; setc %0" : "=q"(carry), "+r"(rotated) : "c"(in.count) : "cc");
    uint8_t *from = &source, *to = &target;
    size_t length = in.length & 1;
    __asm__ volatile("rep movsb" : "+S"(from), "+D"(to), "+c"(length) : : "memory");
    return overflow | carry << 1 | target << 2 | stale << 3;
}
