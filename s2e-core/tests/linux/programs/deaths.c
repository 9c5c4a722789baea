/* One way to end for each digit on stdin. */
#include "show.h"

static void run(char **argv) {
    sigset_t all;
    sigfillset(&all);
    int ends[2];
    pipe(ends);
    read(0, buffer, 1);
    switch (buffer[0]) {
    case '0': abort();
    case '1': signal(SIGABRT, SIG_IGN), sigprocmask(SIG_BLOCK, &all, NULL), abort();
    case '2': sigprocmask(SIG_BLOCK, &all, NULL), raise(SIGTERM), SHOW(1), sigprocmask(SIG_UNBLOCK, &all, NULL); break;
    case '3': close(ends[0]), write(ends[1], "x", 1); break;
    case '4': signal(SIGSEGV, SIG_IGN), *(volatile int *)BAD = 1; break;
    case '5': signal(SIGSEGV, exit), sigprocmask(SIG_BLOCK, &all, NULL), *(volatile int *)BAD = 1; break;
    case '6': exit(((char *)mmap(NULL, 8192, PROT_READ, MAP_PRIVATE, open("text", O_RDONLY), 0))[4096]);
    case '7': sigprocmask(SIG_BLOCK, &all, NULL), kill(getpid(), SIGKILL); break;
    case '8': alarm(1), read(ends[0], buffer, 1); break;
    case '9': exit(256 + 9);
    }
}
