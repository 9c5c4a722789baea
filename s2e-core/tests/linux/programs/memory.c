#include "show.h"

enum { PAGE = 4096, PLAIN = MAP_PRIVATE | MAP_ANONYMOUS, RW = PROT_READ | PROT_WRITE };

/* Bit 0: the kernel can read there. Bit 1: it can write there. */
static int rights(char *address) {
    int ends[2];
    pipe(ends);
    int result = write(ends[1], address, 1) == 1;
    result |= (result && read(ends[0], address, 1) == 1) << 1;
    close(ends[0]), close(ends[1]);
    return result;
}

static void run(char **argv) {
    WORKS(mmap(NULL, 0, RW, PLAIN, -1, 0));
    WORKS(mmap(NULL, 1L << 46, RW, PLAIN, -1, 0));
    WORKS(mmap(NULL, 1L << 40, PROT_NONE, PLAIN, -1, 0));
    WORKS(syscall(SYS_mmap, NULL, -1L, RW, PLAIN, -1, 0));
    WORKS(mmap(NULL, 1, RW, MAP_ANONYMOUS, -1, 0));
    WORKS(mmap(NULL, 1, RW, MAP_PRIVATE, 99, 0));
    SHOW(mmap((void *)0x70000000, 1, RW, PLAIN, -1, 0));
    WORKS(mmap((void *)0x70000000, 1, RW, PLAIN | MAP_FIXED_NOREPLACE, -1, 0));
    WORKS(mmap((void *)0x70000001, 1, RW, PLAIN | MAP_FIXED, -1, 0));

    char *area = mmap(NULL, 8 * PAGE, RW, PLAIN, -1, 0);
    memset(area, 'a', 8 * PAGE);
    SHOW(munmap(area + 1, 1));
    SHOW(munmap(area, 0));
    SHOW(munmap(area + 4 * PAGE, 1));
    SHOW(mprotect(area + 3 * PAGE, 3 * PAGE, PROT_READ));
    SHOW(mprotect(area + 7 * PAGE, 1, PROT_NONE));
    SHOW(mprotect(area, 1, 0x40));
    for (int page = 0; page < 8; page++) SHOW(rights(area + page * PAGE));
    int fd = open("text", O_RDONLY);
    SHOW(read(fd, area + 3 * PAGE - 4, 10));
    SHOW(madvise(area + PAGE, PAGE, MADV_DONTNEED));
    SHOW(area[PAGE - 1] + area[PAGE]);
    SHOW(madvise(area, 8 * PAGE, MADV_NORMAL));
    WORKS(mremap(area, PAGE, 2 * PAGE, 0));
    WORKS(mremap(area + 4 * PAGE, PAGE, 2 * PAGE, MREMAP_MAYMOVE));
    char *moved = mremap(area, PAGE, 100 * PAGE, MREMAP_MAYMOVE);
    SHOW(moved[5] + moved[99 * PAGE] + rights(area));
    SHOW((char *)mremap(moved, 100 * PAGE, PAGE, 0) - moved + rights(moved + PAGE));
    SHOW((char *)mremap(moved, PAGE, 3 * PAGE, 0) - moved + rights(moved + 2 * PAGE));

    char *text = mmap(NULL, 2 * PAGE, RW, MAP_PRIVATE, fd, 0);
    text[0] = 'J';
    dprintf(1, "%s", text);
    READ(pread(fd, buffer, 100, 0));
    SHOW(rights(text + PAGE));
    WORKS(mmap(NULL, 1, RW, MAP_SHARED, fd, 0));
    SHOW(mprotect(mmap(NULL, 1, PROT_READ, MAP_SHARED, fd, 0), 1, RW));
    WORKS(syscall(SYS_mmap, NULL, 1, PROT_READ, MAP_PRIVATE, fd, 1));
    WORKS(mmap(NULL, 1, PROT_READ, MAP_PRIVATE, open("folder", O_RDONLY), 0));
    int own = open("own", O_RDWR | O_CREAT, 0600);
    pwrite(own, "second page", 11, PAGE);
    dprintf(1, "%s\n", (char *)mmap(NULL, 1, PROT_READ, MAP_PRIVATE, own, PAGE));

    long end = syscall(SYS_brk, 0);
    SHOW(syscall(SYS_brk, end + 3 * PAGE + 1) - end);
    ((char *)end)[2 * PAGE] = 1;
    SHOW(syscall(SYS_brk, end + (1L << 45)) - end);
    SHOW(syscall(SYS_brk, end) - end + rights((char *)end + 2 * PAGE));
    SHOW(syscall(SYS_brk, end + 3 * PAGE) - end + ((char *)end)[2 * PAGE]);
    syscall(SYS_brk, end);
    char *volatile block = realloc(strcpy(malloc(1 << 20), "kept"), 1 << 26);
    dprintf(1, "%s\n", block);
    SHOW(!(block = malloc(1L << 45)));
}
