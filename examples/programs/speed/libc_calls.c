/* What programs commonly do with SIZE bytes of input. The argument picks one use. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char text[SIZE + 1], other[SIZE + 32];

static int use_strlen(void) { return strlen(text) == SIZE * 3 / 4; }

static int use_strcmp(void) {
    text[SIZE / 2] = 0;
    int order = strcmp(text, text + SIZE / 2 + 1);
    return order < 0 ? 1 : order > 0 ? 2 : 0;
}

static int use_strcpy(void) { return !strcmp(strcpy(other, text), "secret"); }

static int use_strcat(void) { return !strcmp(strcat(strcat(strcpy(other, "/"), text), ".txt"), "/etc.txt"); }

static int use_strstr(void) { return strstr(text, "key=") != 0; }

static int use_strchr(void) {
    char *equals = strchr(text, '=');
    return equals && !strcmp(equals + 1, "on");
}

static int use_malloc(void) {
    size_t size = strlen(text) + 1;
    return !strcmp(memcpy(malloc(size), text, size), "copy");
}

static int use_atoi(void) {
    int number = atoi(text);
    return number == 31337 ? 1 : number < -5 ? 2 : number > 1000 ? 3 : 0;
}

static int use_sscanf(void) {
    int x, y;
    return sscanf(text, "%d,%d", &x, &y) == 2 && x - y == 100;
}

static int use_printf(void) {
    printf("%s has %zu bytes\n", text, strlen(text));
    return puts("done") < 0;
}

static int use_sprintf(void) {
    int number;
    memcpy(&number, text, sizeof number);
    sprintf(other, "%d", number);
    return !strcmp(other, "31337");
}

static int use_prints(void) {
    text[SIZE < 16 ? SIZE : 16] = 0;
    for (int i = 0; i < 200; i++) printf("%s\n", text);
    return 0;
}

static int use_fgets_once(void) { return fgets(text, sizeof text, stdin) && !strcmp(text, "me\n"); }

static int use_fgets(void) {
    if (!fgets(text, sizeof text, stdin) || !fgets(other, sizeof text, stdin)) return 2;
    text[strcspn(text, "\n")] = 0;
    return !strcmp(text, "me") && !strncmp(other, "pass", 4);
}

/* The program's own loop forks for each length, so that no model can save a path. */
static int use_loop(void) {
    size_t length = strlen(text);
    for (size_t i = 0; i < length; i++) {
        if (!isalpha((unsigned char)text[i])) return 1;
    }
    return 0;
}

int main(int argc, char **argv) {
    const char *use = argv[argc - 1];
    if (strncmp(use, "fgets", 5) && read(0, text, SIZE) != SIZE) return 255;
#define USE(name) if (!strcmp(use, #name)) return use_##name();
    USE(strlen) USE(strcmp) USE(strcpy) USE(strcat) USE(strstr) USE(strchr) USE(malloc)
    USE(atoi) USE(sscanf) USE(sprintf) USE(printf) USE(prints) USE(fgets) USE(fgets_once) USE(loop)
    return 254;
}
