// strcat and strncat over two strings of symbolic length.
// run: --sym-stdin 32
// outcomes: 42 0
// paths: 4
#include <string.h>
#include <unistd.h>

int main(void) {
    static char head[17], tail[17], path[64] = "/";
    if (read(0, head, 16) != 16 || read(0, tail, 16) != 16) return 255;
    volatile size_t limit = 5;
    char *(*volatile append)(char *, const char *) = strcat;
    append(path, head);
    append(path, "/");
    strncat(path, tail, limit);
    return (strcmp(path, "/usr/local") == 0) & (strlen(tail) == 14) ? 42 : 0;
}
