// atoi on ten digits, and sscanf with a suppressed field.
// run: --sym-stdin 20
// outcomes: 42 1 0
// paths: 400
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(void) {
    static char number[13], line[9], word[9];
    if (read(0, number, 12) != 12 || read(0, line, 8) != 8) return 255;
    if (atoi(number) != 2147483647) return 0;
    return sscanf(line, "%*d %8s", word) == 1 && strcmp(word, "go") == 0 ? 42 : 1;
}
