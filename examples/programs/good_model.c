/* Runs the function that argv[1] names beside its model, on ten bytes of standard input, and compares the two.
 *
 * Each model_* function is an empty shell that a model is bound to, while libc's own functions get none:
 *
 *     s2e run --sym-stdin 10 --no-models --model strlen=model_strlen -- ./good_model strlen
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char a[5], b[5], real[16] = "AAAAAAAAAAAAAAAA", modelled[16] = "AAAAAAAAAAAAAAAA";

static _Noreturn void complain(void) {
    puts("The model did not run");
    exit(2);
}

#define SHELL(type, name) \
    __attribute__((noipa)) type model_##name() { complain(); }

/* The model of a comparison first tries its function on samples, to learn which numbers that gives. */
#define COMPARISON(name, ...)                                                           \
    __attribute__((noipa)) int model_##name(const char *x, const char *y, size_t n) { \
        if (x == a) complain();                                                         \
        return name(__VA_ARGS__);                                                       \
    }

SHELL(size_t, strlen)
SHELL(char *, strcpy)
SHELL(char *, strncpy)
SHELL(char *, strcat)
SHELL(char *, strncat)
SHELL(void *, memcpy)
COMPARISON(strcmp, x, y)
COMPARISON(strncmp, x, y, n)
COMPARISON(memcmp, x, y, n)
SHELL(int, printf)
SHELL(int, fprintf)
SHELL(uint16_t, crc16)
SHELL(uint32_t, crc32)

static uint32_t reflected_crc(uint32_t crc, uint32_t polynomial, const char *bytes, size_t length) {
    for (size_t i = 0; i < length; i++) {
        crc ^= (uint8_t)bytes[i];
        for (int bit = 0; bit < 8; bit++) crc = crc >> 1 ^ (-(crc & 1) & polynomial);
    }
    return crc;
}

static int sign(int order) { return (order > 0) - (order < 0); }

static int same_targets(void) {
    char differences = 0;
    for (size_t i = 0; i < sizeof real; i++) differences |= real[i] ^ modelled[i];
    return !differences;
}

/* Both return their target, and leave the same bytes in it and after it. */
#define WRITES(name, ...) \
    (model_##name(modelled, __VA_ARGS__) == modelled && name(real, __VA_ARGS__) == real && same_targets())

static int agrees(const char *name, size_t n, uint8_t number) {
    if (!strcmp(name, "strcat") || !strcmp(name, "strncat")) {
        for (size_t i = 0; i < sizeof b; i++) real[i] = modelled[i] = b[i];
    }
#define TEST(function, holds) if (!strcmp(name, #function)) return holds;
    TEST(strlen, model_strlen(a) == strlen(a))
    TEST(strcpy, WRITES(strcpy, a))
    TEST(strncpy, WRITES(strncpy, a, n))
    TEST(strcat, WRITES(strcat, a))
    TEST(strncat, WRITES(strncat, a, n))
    TEST(memcpy, WRITES(memcpy, a, n))
    TEST(strcmp, model_strcmp(a, b, 0) == strcmp(a, b))
    TEST(strncmp, model_strncmp(a, b, n) == strncmp(a, b, n))
    TEST(memcmp, sign(model_memcmp(a, b, n)) == sign(memcmp(a, b, n)))
    TEST(printf, model_printf("%s %d\n", a, number) == printf("%s %d\n", a, number))
    TEST(fprintf, model_fprintf(stderr, "%3s%x\n", a, number) == fprintf(stderr, "%3s%x\n", a, number))
    TEST(crc16, model_crc16(0, a, (size_t)2) == reflected_crc(0xffff, 0xa001, a, 2))
    TEST(crc32, model_crc32(0, a, (size_t)2) == ~reflected_crc(~0u, 0xedb88320, a, 2))
    return 0;
}

int main(int argc, char **argv) {
    uint8_t numbers[2];
    if (argc != 2 || read(0, a, 4) != 4 || read(0, b, 4) != 4 || read(0, numbers, 2) != 2) return 255;
    if (agrees(argv[1], numbers[0] % 4 + 1, numbers[1])) return puts("Good Model") < 0;
    puts("Bad Model");
    return 1;
}
