// Symbolic data survives being written to a file and read back.
// run: --sym-stdin 1
// outcomes: 0 42
#include <stdint.h>
#include <stdio.h>
#include <unistd.h>

int main(void) {
    uint8_t byte;
    int back = 0;
    FILE *file = fopen("scratch.txt", "w+");
    if (!file || read(0, &byte, 1) != 1) return 255;
    fprintf(file, "%d\n", byte);
    rewind(file);
    if (fscanf(file, "%d", &back) != 1) return 255;
    fclose(file);
    return remove("scratch.txt") == 0 && back == 123 ? 42 : 0;
}
