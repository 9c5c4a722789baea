// A symbolic file read through stdio, with a seek and a checksum.
// run: --sym-file input.bin:12
// outcomes: 42 1 2 3
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int main(void) {
    FILE *file = fopen("input.bin", "rb");
    uint8_t header[5], record[3];
    if (!file || fread(header, 1, 5, file) != 5) return 255;
    if (memcmp(header, "S2E1", 4) != 0) return 1;
    if (header[4] < 5 || header[4] > 9) return 2;
    fseek(file, header[4], SEEK_SET);
    if (fread(record, 1, 3, file) != 3) return 255;
    return header[4] == 9 && record[0] == 7 && (uint8_t)(record[0] + record[1] + record[2]) == 0 ? 42 : 3;
}
