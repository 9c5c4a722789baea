// Two functions that say whether bytes are UTF-8, and a `main` that aborts where they disagree.
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// The plain one decodes each character, and looks at its number.
bool is_utf8(const uint8_t *text, size_t size) {
    static const uint32_t least[] = {0, 0x80, 0x800, 0x10000};
    for (size_t at = 0; at < size;) {
        uint32_t code = text[at++];
        if (code < 0x80) continue;
        if (code < 0xc0 || code >= 0xf8) return false;
        size_t more = code < 0xe0 ? 1 : code < 0xf0 ? 2 : 3;
        if (size - at < more) return false;
        code &= 0x3f >> more;
        for (size_t i = 0; i < more; i++) {
            if (text[at] >> 6 != 2) return false;
            code = code << 6 | (text[at++] & 0x3f);
        }
        if (code < least[more] || code > 0x10ffff || (code >= 0xd800 && code < 0xe000)) return false;
    }
    return true;
}

// The fast one skips ASCII a word at a time, and otherwise only keeps the range that the next byte must be in.
bool is_utf8_fast(const uint8_t *text, size_t size) {
    unsigned missing = 0, low = 0x80, high = 0xbf;
    for (const uint8_t *end = text + size; text < end;) {
        uint32_t word;
#ifdef FIXED
        if (!missing)
#endif
        if (end - text >= 4 && (memcpy(&word, text, 4), !(word & 0x80808080))) {
            text += 4;
            continue;
        }
        unsigned byte = *text++;
        if (missing) {
            if (byte < low || byte > high) return false;
            missing--, low = 0x80, high = 0xbf;
        } else if (byte >= 0x80) {
            if (byte < 0xc2 || byte > 0xf4) return false;
            missing = 1 + (byte >= 0xe0) + (byte >= 0xf0);
            low = byte == 0xe0 ? 0xa0 : byte == 0xf0 ? 0x90 : 0x80;
            high = byte == 0xed ? 0x9f : byte == 0xf4 ? 0x8f : 0xbf;
        }
    }
    return !missing;
}

int main(void) {
    uint8_t text[64];
    ssize_t size = read(0, text, sizeof text);
    if (size > 0 && is_utf8(text, size) != is_utf8_fast(text, size)) abort();
    return 0;
}
