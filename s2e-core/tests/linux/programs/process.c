#include "show.h"
/* A 32-bit glibc adds this flag only where there is no vDSO. */
#define RESTORER (sizeof(long) == 4 ? 0x04000000 : 0)
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/utsname.h>
#include <sys/wait.h>

static long microseconds(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static void run(char **argv) {
    SHOW(getuid() + geteuid() * 3 + getgid() * 5 + getegid() * 7);
    SHOW(getgroups(0, NULL));
    SHOW(setgid(getgid()));
    SHOW(getpid() == syscall(SYS_gettid));
    SHOW(umask(077) + umask(0));
    SHOW(getauxval(AT_PAGESZ) + getauxval(AT_PHNUM) + getauxval(AT_SECURE));
    dprintf(1, "%s %s\n", (char *)getauxval(AT_EXECFN), (char *)getauxval(AT_PLATFORM));
    SHOW(*environ);
    struct utsname system;
    uname(&system);
    dprintf(1, "%s %s\n", system.sysname, system.machine);
    SHOW(sysconf(_SC_NPROCESSORS_ONLN) > 0 && sysconf(_SC_PHYS_PAGES) > 0);
    struct sockaddr_un service = {AF_UNIX, "no-such-service"};
    SHOW(connect(socket(AF_UNIX, SOCK_STREAM, 0), (void *)&service, sizeof service));
    SHOW(connect(1, (void *)&service, sizeof service));
    SHOW(wait(NULL));
    SHOW(prctl(PR_SET_NAME, "a name that is too long"));
    SHOW(prctl(PR_GET_NAME, buffer));
    show_bytes(16);
    struct rlimit limit = {2, 1};
    SHOW(setrlimit(RLIMIT_CORE, &limit));
    SHOW(getrlimit(99, &limit));

    long start = microseconds(CLOCK_MONOTONIC);
    usleep(2000);
    SHOW(microseconds(CLOCK_MONOTONIC) - start >= 2000);
    while (microseconds(CLOCK_MONOTONIC) - start < 5000) {}
    SHOW(labs(time(NULL) - microseconds(CLOCK_REALTIME) / 1000000) <= 1);
    struct timespec pause = {0, 1000000000};
    SHOW(nanosleep(&pause, NULL));
    SHOW(syscall(SYS_clock_gettime, 99, &pause));
    SHOW(alarm(100));
    SHOW(alarm(0) > 90);
    int word = 1;
    pause.tv_nsec = 1000;
    SHOW(syscall(SYS_futex, &word, 128, 0, NULL));
    SHOW(syscall(SYS_futex, &word, 128, 1, &pause));
    SHOW(syscall(SYS_futex, &word, 129, 1));

    struct sigaction action = {.sa_handler = SIG_IGN, .sa_flags = SA_RESTART}, old;
    SHOW(sigaction(SIGKILL, &action, NULL));
    SHOW(sigaction(SIGUSR1, &action, NULL));
    SHOW(sigaction(SIGUSR1, NULL, &old) + (old.sa_flags & ~RESTORER) + (long)old.sa_handler);
    SHOW(raise(SIGUSR1));
    SHOW(raise(SIGCHLD));
    SHOW(kill(getpid(), 0));
    SHOW(kill(getpid(), 99));
    unsigned long all = -1, set;
    SHOW(syscall(SYS_rt_sigprocmask, 7, &all, NULL, 8));
    SHOW(syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, NULL, 8));
    SHOW(syscall(SYS_rt_sigprocmask, 7, NULL, &set, 8) + set);
    raise(SIGTERM), raise(SIGUSR1), raise(SIGWINCH), raise(SIGTSTP), raise(SIGCONT);
    SHOW(syscall(SYS_rt_sigpending, &set, 8) + set);
    signal(SIGTERM, SIG_IGN);
    SHOW(syscall(SYS_rt_sigpending, &set, 8) + set);
    SHOW(syscall(SYS_rt_sigprocmask, SIG_UNBLOCK, &all, NULL, 8));
    stack_t stack = {buffer, 0, 100};
    SHOW(syscall(SYS_sigaltstack, &stack, NULL));
    stack.ss_size = sizeof buffer;
    SHOW(sigaltstack(&stack, &stack) + stack.ss_flags);
    SHOW(sigaltstack(NULL, &stack) + stack.ss_size);
}
