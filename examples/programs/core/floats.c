// Floats stay symbolic through conversions and arithmetic, and long doubles print as on the real CPU.
// run: --sym-stdin 2
// outcomes: 0 1 2
// paths: 8
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(void) {
    volatile long double third = strtold("1e-3", NULL) / 3;
    printf("%.25Lg %La %g\n", third, third * third - 7, (double)third);

    int16_t n;
    if (read(0, &n, 2) != 2) return 255;
    volatile float scaled = n * 0.5f + 1.25f;
    if (scaled == 618.25f) return 1;
    return (int)(scaled - 100.0) == -4000 ? 2 : 0;
}
