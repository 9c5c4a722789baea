/* fork, exec, wait, and what processes share. */
#include "show.h"
#include <dlfcn.h>
#include <semaphore.h>
#include <spawn.h>
#include <sys/wait.h>

#define CHILD(code) ({ pid_t id = fork(); if (id == 0) { code; _exit(0); } id; })

static void reap(pid_t child, int options) {
    int how;
    SHOW(waitpid(child, &how, options) == child ? how & ~0x80 : -1);
}

static void script(char *name, char *text, int mode) {
    int fd = creat(name, mode);
    write(fd, text, strlen(text)), close(fd);
    reap(CHILD(SHOW(execve(name, (char *[]){"zero", "one", NULL}, (char *[]){"KEY=value", NULL}))), 0);
}

static void on_child(int number, siginfo_t *info, void *context) { SHOW(info->si_code * 100 + info->si_status); }

static void run(char **argv) {
    if (argv[2]) exit(SHOW(fcntl(30, F_GETFD)) + SHOW(fcntl(31, F_GETFD)) + SHOW(signal(SIGUSR1, SIG_DFL)) + 9);
    pid_t self = getpid(), child;
    SHOW(wait(NULL));
    reap(CHILD(exit(getppid() == self ? 3 : 4)), 0);
    reap(CHILD(abort()), 0);
    reap(CHILD(setpriority(PRIO_PROCESS, 0, 99); exit(getpriority(PRIO_PROCESS, 0))), 0);
    reap(CHILD(readlink("/proc/self", buffer, 99); exit(atoi(buffer) == getpid())), 0);
    child = CHILD(for (;;) {});
    SHOW(waitpid(child, NULL, WNOHANG));
    kill(child, SIGSTOP), reap(child, WUNTRACED);
    kill(child, SIGCONT), reap(child, WCONTINUED);
    SHOW(setpgid(child, 0));
    SHOW(kill(-child, SIGTERM)), reap(child, 0);
    SHOW(kill(child, 0));

    int ends[2], fd = open("text", O_RDWR);
    long total = 0, count;
    pipe(ends);
    child = CHILD(read(fd, buffer, 5); exit(write(ends[1], buffer, sizeof buffer) / 4096));
    close(ends[1]);
    while ((count = read(ends[0], buffer, 5000)) > 0) total += count;
    SHOW(total), reap(child, 0);
    READ(read(fd, buffer, 99));

    sem_t *shared = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    char *text = mmap(NULL, 13, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    volatile int *flag = (int *)shared + 1500;
    sem_init(shared, 1, 0);
    child = CHILD(while (!*flag) {} text[0] = 'J'; sem_post(shared));
    *flag = 1;
    SHOW(sem_wait(shared)), reap(child, 0);
    READ(pread(fd, buffer, 99, 0));
    text[1] = 'E', pwrite(fd, "L", 1, 2);
    SHOW(msync(text, 13, MS_SYNC));
    SHOW(write(1, text, 13));
    text[3] = '1', munmap(text, 13);
    READ(pread(fd, buffer, 99, 0));

    volatile int written = 0;
    if ((child = vfork()) == 0) written = 8, _exit(1);
    SHOW(written), reap(child, 0);
    SHOW(posix_spawn(&child, "missing", NULL, NULL, argv, NULL));
    dup2(1, 30), dup3(1, 31, O_CLOEXEC), signal(SIGUSR1, SIG_IGN);
    reap(CHILD(execl("/proc/self/exe", "again", ".", "again", NULL)), 0);
    script("plain", "#!/bin/sh\necho $0 $1 $KEY | cat; exit 5", 0700);
    script("option", "#! /bin/echo  a b \n", 0700);
    script("nested", "#!./option\n", 0700);
    script("closed", "#!/bin/sh\n", 0600);
    script("lost", "#!/missing\n", 0700);
    script("junk", "junk", 0700);
    SHOW(system("exit 6"));

    sigaction(SIGCHLD, &(struct sigaction){.sa_sigaction = on_child, .sa_flags = SA_SIGINFO | SA_RESTART}, NULL);
    siginfo_t info;
    SHOW(waitid(P_PID, CHILD(exit(7)), &info, WEXITED) + info.si_status);
    signal(SIGCHLD, SIG_IGN), CHILD();
    SHOW(wait(NULL));

    void *library = dlopen("libm.so.6", RTLD_NOW);
    SHOW(((long (*)(double))dlsym(library, "lrint"))(41.7));
    SHOW(dlclose(library));
}
