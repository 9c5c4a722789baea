/* Calls the libc function that argv[1] names, and writes all that the call may have changed to descriptor 2.
 * Standard input holds the operands, and after them the text for the functions that read a stream.
 * argv[2] is a format or a number. Nothing here branches on a result. */
#define _GNU_SOURCE
#include <errno.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

static char a[64], b[16], out[160], tiny[13];
static struct __attribute__((packed)) { uint8_t n, c; int32_t i; int64_t l; } in;

static long offset(const void *pointer, const void *base) { return pointer ? (const char *)pointer - (const char *)base : -1; }

/* What glibc gives beyond the sign depends on the CPU, and the host has another one than the guest. */
static int sign(int order) { return order >> 31 | (unsigned)-order >> 31; }
#ifdef __i386__
#define ORDER sign
#else
#define ORDER
#endif

static int packed_print(const char *format, ...) {
    va_list list;
    va_start(list, format);
    return vsnprintf(out, sizeof out, format, list);
}

static int packed_scan(const char *format, ...) {
    va_list list;
    va_start(list, format);
    return vsscanf(a, format, list);
}

/* Each letter is one step of a program that prints. */
static long print(const char *script) {
    static char filler[9000], own[512];
    long total = 0;
    for (size_t i = 0; i < sizeof filler; i++) ((volatile char *)filler)[i] = 'a' + i % 23;
#ifdef __GLIBC__
    const size_t size = 4096;
#else
    const size_t size = 1024;
#endif
    for (; *script; script++) {
        switch (*script) {
        case 'L': setvbuf(stdout, 0, _IOLBF, 0); break;
        case 'U': setvbuf(stdout, 0, _IONBF, 0); break;
        case 'F': setvbuf(stdout, own, _IOFBF, sizeof own); break;
        case 'S': setvbuf(stdout, own, _IOFBF, 20); break;
        case 'n': total += putchar('\n'); break;
        case 'W': total += printf("%4096s", b); break;
        case 'd': total += printf("%d,", in.i); break;
        case 's': total += printf("[%s]\n", b); break;
        case 'p': total += fprintf(stdout, "%5s|%04x", b, in.n); break;
        case 'u': total += puts(b); break;
        case 'v': total += fputs(b, stdout); break;
        case 'k': total += puts("known"); break;
        case 'c': total += putchar('!'); break;
        case 'o': total += printf("%#x%c", 25, 33); break;
        case 'r': total += fwrite(a, 1, strlen(a), stdout); break;
        case 'e': total += fprintf(stderr, "%s%d", b, in.n); break;
        case 'w': total += write(1, "<direct>", 8); break;
        case 'f': total += fflush(stdout); break;
        case 'N': total += fwrite(filler, 1, size - 7, stdout); break;
        case 'B': total += printf("%.*s%s", (int)(2 * size - 7), filler, b); break;
        case 'X': _exit(3);
        case 'K': *(volatile char *)0 = 0;
        }
    }
    return total;
}

int main(int argc, char **argv) {
    const char *name = argv[1], *format = argv[2];
    size_t length = strtoul(argv[3], 0, 10);
    int number = strtol(format, 0, 10);
    if (read(0, a, length) != length || read(0, b, 4) != 4 || read(0, &in, sizeof in) != sizeof in) return 255;
    for (size_t i = 0; i < sizeof out; i++) ((volatile char *)out)[i] = '#';
    size_t n = in.n % 16;
    char *end = 0, small[8] = "#######";
    long result, is_stream = 0;
    errno = 77;
#define CASE(text, value) if (!strcmp(name, text)) result = (value); else
#define SLOTS out, out + 32, out + 64, out + 96
    CASE("strlen", strlen(a))
    CASE("strnlen", strnlen(a, n))
    CASE("memchr", offset(memchr(a, in.c, n), a))
    CASE("strchr", offset(strchr(a, in.c), a))
    CASE("strchrnul", offset(strchrnul(a, in.c), a))
    CASE("strrchr", offset(strrchr(a, in.c), a))
    CASE("strstr", offset(strstr(a, *format ? format : b), a))
    CASE("strspn", strspn(a, *format ? format : b))
    CASE("strcspn", strcspn(a, *format ? format : b))
    CASE("strpbrk", offset(strpbrk(a, *format ? format : b), a))
    CASE("memcmp", sign(memcmp(a, b, n)))
    CASE("strcmp", ORDER(strcmp(a, *format ? format : b)))
    CASE("strncmp", ORDER(strncmp(a, *format ? format : b, n)))
    CASE("strcasecmp", ORDER(strcasecmp(a, *format ? format : b)))
    CASE("strncasecmp", ORDER(strncasecmp(*format ? format : b, a, n)))
    CASE("memcpy", offset(memcpy(out + (number ? strlen(b) : 0), a, n), out))
    CASE("mempcpy", offset(mempcpy(out, a, n), out))
    CASE("memmove", offset(memmove(a + number, a + 2, n), a))
    CASE("memset", offset(memset(out + (number ? strlen(b) : 0), in.c, n), out))
    CASE("strcpy", offset(strcpy(out + (number ? strlen(b) : 0), a), out))
    CASE("stpcpy", offset(stpcpy(stpcpy(out, a), b), out))
    CASE("strncpy", offset(strncpy(out, a, number ? number : n), out))
    CASE("strcat", offset(strcat(strcat(strcpy(out, format), b), a), out))
    CASE("strncat", offset(strncat(strcpy(out, b), a, number ? number : n), out))
    CASE("atoi", atoi(a))
    CASE("atol", atol(a))
    CASE("atoll", *(long long *)out = atoll(a))
    CASE("strtoll", *(long long *)out = strtoll(a, &end, number))
    CASE("strtol", strtol(a, &end, number))
    CASE("strtoul", strtoul(a, &end, number))
    CASE("sprintf", sprintf(out, format, in.i, b, in.l, in.c))
    CASE("snprintf", snprintf(out, n, format, in.i, b, in.l, in.c))
    CASE("vsnprintf", packed_print(format, 1, 2, (signed char)in.n, 4, 5, 6, in.n, b, (signed char)in.c, b))
    CASE("sscanf", sscanf(a, format, SLOTS))
    CASE("sscanf in place", sscanf(a, format, a, out))
    CASE("vsscanf", packed_scan(format, SLOTS))
    CASE("scanf", (is_stream = 1, scanf(format, SLOTS)))
    CASE("scanf twice", (is_stream = 1, result = scanf(format, SLOTS), result * 16 + fscanf(stdin, "%3s", out + 128)))
    CASE("fgets", (is_stream = 1, offset(fgets(out, number, stdin), out)))
    CASE("fgets refilled", (is_stream = 1, setvbuf(stdin, tiny, _IOFBF, sizeof tiny), fgets(out, number, stdin),
                            offset(fgets(out + 32, number, stdin), out)))
    CASE("fgets twice", (is_stream = 1, fgets(out, number, stdin), offset(fgets(out + 32, number, stdin), out)))
    CASE("print", print(format))
#if _FORTIFY_SOURCE
    CASE("__strcpy_chk", offset(strcpy(small, a), small))
    CASE("__strcat_chk", offset(strcat(strcpy(small, b), a), small))
    CASE("__strncat_chk", offset(strncat(strcpy(small, b), a, n), small))
    CASE("__memcpy_chk", offset(memcpy(small, a, n), small))
    CASE("__sprintf_chk", sprintf(small, "%s%d", b, in.i))
    CASE("__snprintf_chk", snprintf(small, n, "%s%d", b, in.i))
#endif
    return 254;
    long report[5] = {result, errno, offset(end, a)};
    if (is_stream) {
        report[3] = feof(stdin) != 0;
        report[4] = fread(out + 140, 1, 16, stdin);
    }
    write(2, report, sizeof report);
    write(2, out, sizeof out);
    write(2, a, sizeof a);
    write(2, small, sizeof small);
    return 0;
}
