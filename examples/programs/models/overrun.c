// A model does not hide a bug: a copy that runs off its mapping still faults.
// run: --sym-stdin 40
// outcomes: SIGSEGV 0
// paths: 4
#include <string.h>
#include <unistd.h>

#include <sys/mman.h>

int main(void) {
    static char text[41];
    if (read(0, text, 40) != 40) return 255;
    char *pages = mmap(0, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED || mprotect(pages + 4096, 4096, PROT_NONE)) return 255;
    strcpy(pages + 4096 - 24, text);
    return 0;
}
