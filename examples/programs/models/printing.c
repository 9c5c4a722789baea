// printf and fprintf print, keep their order with puts, and return the count; snprintf respects its size.
// run: --sym-stdin 24
// outcomes: 42 0
// paths: 8
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int main(void) {
    static struct { int32_t number; char name[21]; } in;
    static char small[16] = "################";
    if (read(0, &in, 24) != 24) return 255;
    puts("first");
    int digits = printf("%d\n", in.number);
    fprintf(stdout, "[%s] %08x\n", in.name, in.number);
    puts("last");
    volatile size_t size = 8;
    int wanted = snprintf(small, size, "%s", in.name);
    if (small[8] != '#') return 99;
    return (digits == 6) & (wanted == 16) & (small[7] == 0) ? 42 : 0;
}
