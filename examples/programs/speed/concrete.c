/* Sieve, heap sort and recursive calls on concrete data before one symbolic branch:
 * the cost of the code that a user is not interested in. */
#ifndef SIZE
#define SIZE 100
#endif
#define INPUT_SIZE 4
#include "harness.h"

enum { N = 1 << 15 };
static uint32_t a[N];
static uint8_t composite[N * 8];

static void sift(int root, int count) {
    for (int child; (child = 2 * root + 1) < count; root = child) {
        if (child + 1 < count && a[child] < a[child + 1]) child++;
        if (a[root] >= a[child]) return;
        uint32_t t = a[root]; a[root] = a[child]; a[child] = t;
    }
}

__attribute__((noinline)) static uint32_t fib(uint32_t n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }

static int run(const uint8_t *in) {
    uint32_t seed = 1, total = 0;
    for (int round = 1; round <= SIZE; round++) {
        for (int i = 0; i < N; i++) a[i] = seed = seed * 1664525 + 1013904223;
        for (int i = N / 2; i-- > 0;) sift(i, N);
        for (int n = N - 1; n > 0; n--) {
            uint32_t t = a[0]; a[0] = a[n]; a[n] = t;
            sift(0, n);
        }
        for (int i = 2; i < N * 8; i++) {
            if (composite[i] == (uint8_t)round) continue;
            total += i;
            for (int j = 2 * i; j < N * 8; j += i) composite[j] = round;
        }
        total += a[round] + fib(24 + (seed >> 31));
    }
    if ((in[0] | in[1] << 8 | in[2] << 16 | (uint32_t)in[3] << 24) == total) { step(0); return 42; }
    return 0;
}
