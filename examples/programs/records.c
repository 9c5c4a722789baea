// Reads records of a tag, a length and some bytes. It has two bugs, and one record that it rewards.
#include <stdint.h>
#include <stdio.h>
#include <string.h>

static const char *const colours[4] = {"red", "green", "blue"};

static void print_colour(const uint8_t *body, size_t length) {
    if (length == 1 && body[0] < 4) printf("colour of %zu letters\n", strlen(colours[body[0]]));
}

static void print_mean(const uint8_t *body, size_t length) {
    unsigned sum = 0;
    for (size_t i = 0; i < length; i++) sum += body[i];
    printf("mean is %s\n", sum / length > 100 ? "high" : "low");
}

static void check_key(const uint8_t *body, size_t length) {
    uint32_t key;
    if (length != sizeof key) return;
    memcpy(&key, body, sizeof key);
    if (key * 2654435761u == 0x07a95e4b) puts("Unlocked");
}

static void print_title(const uint8_t *body) {
    printf("title %.12s\n", body);
}

int main(void) {
    uint8_t input[64];
    size_t size = fread(input, 1, sizeof input, stdin);
    for (size_t at = 0; at + 2 <= size;) {
        size_t length = 0;
        while (length < input[at + 1] && at + 2 + length < size) length++;
        if (length != input[at + 1]) return 1;
        const uint8_t *body = &input[at + 2];
        switch (input[at]) {
        case 'C': print_colour(body, length); break;
        case 'M': print_mean(body, length); break;
        case 'K': check_key(body, length); break;
        case 'T': if (length == 12) print_title(body); break;
        default: return 2;
        }
        at += 2 + length;
    }
    return 0;
}
