// Symbolic bytes stay symbolic through SSE2 registers.
// run: --sym-stdin 16
// outcomes: 42 0
#include <emmintrin.h>
#include <stdint.h>
#include <unistd.h>

__attribute__((target("sse2"))) int main(void) {
    uint8_t in[16];
    if (read(0, in, 16) != 16) return 255;
    __m128i v = _mm_loadu_si128((const __m128i *)in);
    v = _mm_shuffle_epi32(_mm_add_epi8(v, _mm_set1_epi8(1)), 0x1b);
    __m128i same = _mm_cmpeq_epi8(v, _mm_loadu_si128((const __m128i *)"nopqjklmfghibcde"));
    return _mm_movemask_epi8(same) == 0xffff ? 42 : 0;
}
