// Prints an icon as text: `icon FILE`. As in PNG, the file is a signature and then chunks, each with a length, a type,
// its data and a CRC-32. As in BMP, the pixels are runs and escapes. There is one bug, in `draw`.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LARGEST = 32 };
enum { END_OF_ROW, END_OF_IMAGE, SKIP };

static unsigned width, height;

static void fail(const char *why) {
    fprintf(stderr, "icon: %s\n", why);
    exit(1);
}

static uint32_t big_endian(const uint8_t *bytes) {
    return (uint32_t)bytes[0] << 24 | bytes[1] << 16 | bytes[2] << 8 | bytes[3];
}

static uint32_t checksum(const uint8_t *data, size_t size) {
    static uint32_t table[256];
    for (uint32_t n = 255; !table[1]; n--) {
        uint32_t entry = n;
        for (int bit = 0; bit < 8; bit++) entry = entry & 1 ? entry >> 1 ^ 0xedb88320 : entry >> 1;
        table[n] = entry;
    }
    uint32_t crc = ~0u;
    while (size--) crc = table[(crc ^ *data++) & 0xff] ^ crc >> 8;
    return ~crc;
}

static void draw(const uint8_t *data, const uint8_t *end) {
    char row[LARGEST];
    unsigned x = 0, y = 0;
    memset(row, ' ', sizeof row);
    while (end - data >= 2) {
        unsigned count = *data++, value = *data++;
        if (count) {
            if (count > width - x) fail("a run leaves its row");
            while (count--) row[x++] = " .+#"[value & 3];
        } else if (value == END_OF_ROW) {
            if (++y > height) fail("too many rows");
            printf("%.*s\n", (int)width, row);
            memset(row, ' ', sizeof row);
            x = 0;
        } else if (value == END_OF_IMAGE) {
            return;
        } else if (value == SKIP && data < end) {
            x += *data++; // The bug: past the width, `width - x` wraps around.
        } else {
            fail("unknown escape");
        }
    }
    fail("the pixels are cut short");
}

int main(int argc, char **argv) {
    static uint8_t file[4096];
    FILE *input = argc == 2 ? fopen(argv[1], "rb") : NULL;
    if (!input) fail("cannot open the file");
    size_t size = fread(file, 1, sizeof file, input);
    if (size < 4 || memcmp(file, "\x89ICO", 4)) fail("this is not an icon");
    for (size_t at = 4; at < size;) {
        if (size - at < 12 || big_endian(file + at) > size - at - 12) fail("a chunk is cut short");
        size_t length = big_endian(file + at);
        const uint8_t *type = file + at + 4, *data = type + 4;
        if (checksum(type, length + 4) != big_endian(data + length)) fail("wrong checksum");
        if (!memcmp(type, "HEAD", 4)) {
            if (length != 2 || data[0] > LARGEST || data[1] > LARGEST) fail("bad header");
            width = data[0], height = data[1];
        } else if (!memcmp(type, "NAME", 4)) {
            printf("%.*s\n", (int)length, data);
        } else if (!memcmp(type, "DATA", 4)) {
            if (!width) fail("no header");
            draw(data, data + length);
        }
        at += length + 12;
    }
    return 0;
}
