/* One thing that the kernel must give up on for each letter on stdin. */
#include "show.h"

static void run(char **argv) {
    int ends[2];
    pipe(ends);
    read(0, buffer, 1);
    switch (buffer[0]) {
    case 'a': syscall(SYS_clone, 0x100, 0); break;
    case 'b': syscall(9999); break;
    case 'c': ioctl(0, 0x1234, 0); break;
    case 'd': syscall(SYS_ptrace, 0), raise(SIGUSR1); break;
    case 'e': read(ends[0], buffer, 1); break;
    case 'f': open("fifo", O_RDONLY); break;
    case 'g': mmap(NULL, 1, PROT_READ, MAP_PRIVATE, open("text", O_RDONLY), 0), truncate("text", 0); break;
    case 'h': write(1, mmap(NULL, 1L << 32, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1L << 32); break;
    case 'i': symlink("/dev/../proc", "door"), open("door/1/status", O_RDONLY); break;
    case 'j': kill(getppid(), SIGCONT); break;
    case 'k': fork() ? wait(NULL) : pause(); break;
    case 'l': syscall(SYS_socket, 2, 3, 1); break;
    }
}
