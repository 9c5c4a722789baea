// A licence check: `licence NAME XXXX-XXXX-XXXX-XXXX`. The key is ten bytes in base 32, enciphered with the name.
#include <ctype.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

enum { PRODUCT = 0x2a17, KEY_BYTES = 10, RELEASE_DAY = 9131, PROFESSIONAL = 3 };

static int decode(const char *text, uint8_t *key) {
    static const char alphabet[] = "0123456789ABCDEFGHJKMNPQRSTVWXYZ";
    uint32_t bits = 0, count = 0;
    if (strlen(text) != 19) return 0;
    for (int i = 0; i < 19; i++) {
        if (i % 5 == 4) {
            if (text[i] != '-') return 0;
            continue;
        }
        const char *digit = strchr(alphabet, toupper((unsigned char)text[i]));
        if (!digit) return 0;
        bits = bits << 5 | (digit - alphabet);
        if ((count += 5) >= 8) *key++ = bits >> (count -= 8);
    }
    return 1;
}

static void decipher(uint8_t *key, const char *name) {
    uint32_t state = 2166136261;
    for (; *name; name++) state = (state ^ tolower((unsigned char)*name)) * 16777619;
    uint8_t previous = 0x5c;
    for (int i = 0; i < KEY_BYTES; i++) {
        uint8_t byte = key[i];
        state = state * 1103515245 + 12345;
        key[i] = (uint8_t)((byte << 3 | byte >> 5) - previous) ^ state >> 16;
        previous = byte;
    }
}

static uint16_t crc16(const uint8_t *data, int size) {
    uint16_t crc = 0xffff;
    while (size--) {
        crc ^= *data++ << 8;
        for (int bit = 0; bit < 8; bit++) crc = crc & 0x8000 ? crc << 1 ^ 0x1021 : crc << 1;
    }
    return crc;
}

static int refuse(const char *why) {
    fprintf(stderr, "licence: %s\n", why);
    return 1;
}

int main(int argc, char **argv) {
    uint8_t key[KEY_BYTES];
    if (argc != 3) return refuse("usage: licence NAME XXXX-XXXX-XXXX-XXXX");
    if (!decode(argv[2], key)) return refuse("this is not a key");
    decipher(key, argv[1]);
    unsigned product = key[0] | key[1] << 8, edition = key[2], last_day = key[3] | key[4] << 8;
    unsigned serial = key[5] | key[6] << 8 | key[7] << 16;
    if (crc16(key, 8) != (key[8] | key[9] << 8) || serial % 97 != 1) return refuse("the key is mistyped");
    if (product != PRODUCT || edition > PROFESSIONAL) return refuse("the key is for another product");
    if (last_day < RELEASE_DAY) return refuse("the key has expired");
    printf("%s edition, licensed to %s\n", edition == PROFESSIONAL ? "Professional" : "Home", argv[1]);
    return 0;
}
