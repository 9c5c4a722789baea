/* Files that are larger than any memory, and transfers that take several steps. */
#include "show.h"

static char big[5 << 20];

static void run(char **argv) {
    int fd = open(argv[2], O_RDONLY), own = open("own", O_RDWR | O_CREAT, 0600);
    off_t size = SHOW(lseek(fd, 0, SEEK_END));
    READ(pread(fd, buffer, 99, size - 6));
    SHOW(write(1, (char *)mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0) + size - 3, 3));
    SHOW(preadv(fd, (struct iovec[]){{buffer, 7}, {big, sizeof big}}, 2, size - (3 << 20)));
    SHOW(big[(3 << 20) - 8]);
    SHOW(ftruncate(own, 1L << 36));
    SHOW(pwrite(own, big, 3 << 20, (1L << 35) + 1));
    READ(pread(own, buffer, 9, (1L << 35) + (3 << 20) - 12));
    SHOW(ftruncate(own, (1L << 35) + (3 << 20) - 7) + ftruncate(own, 1L << 36));
    READ(pread(own, buffer, 9, (1L << 35) + (3 << 20) - 12));
    SHOW(syscall(SYS_getrandom, big, 3 << 20, 0));

    int text = open("text", O_RDWR);
    SHOW(ftruncate(text, 4) + pwrite(text, "!", 1, 6));
    READ(read(text, buffer, 99));
}
