#include "show.h"

static void events(int fd) {
    struct pollfd request = {fd, POLLIN | POLLOUT};
    SHOW(poll(&request, 1, 1));
    SHOW(request.revents);
}

static void run(char **argv) {
    for (int fd = 0; fd < 3; fd++) {
        STAT(fstat(fd, &status));
        SHOW(status.st_blksize);
        SHOW(lseek(fd, 0, SEEK_CUR));
        SHOW(isatty(fd) - errno);
        SHOW(fcntl(fd, F_GETFL));
        SHOW(pread(fd, buffer, 1, 0));
        SHOW(posix_fadvise(fd, 0, 0, POSIX_FADV_SEQUENTIAL));
        WORKS(mmap(NULL, 1, PROT_READ, MAP_PRIVATE, fd, 0));
    }
    SHOW(write(0, "x", 1));
    SHOW(read(1, buffer, 1));
    SHOW(read(0, BAD, 1));
    SHOW(write(1, BAD, 1));
    READ(read(0, buffer, 2));
    READ(read(open("/dev/stdin", O_RDONLY), buffer, 2));
    READ(read(0, buffer, 100));
    SHOW(read(0, buffer, 100));
    events(0), events(1), events(77), events(-1);
    SHOW(write(open("/dev/../dev/stderr", O_WRONLY), "to stderr\n", 10));

    int ends[2], count;
    SHOW(pipe(BAD));
    SHOW(pipe2(ends, O_NONBLOCK));
    SHOW(read(ends[0], buffer, 1));
    events(ends[0]);
    SHOW(write(ends[1], buffer, sizeof buffer));
    SHOW(write(ends[1], buffer, 1));
    events(ends[0]), events(ends[1]);
    SHOW(read(ends[0], buffer, sizeof buffer));
    SHOW(write(ends[1], "piped", 5));
    SHOW(ioctl(ends[0], FIONREAD, &count) + count);
    fd_set set;
    FD_ZERO(&set);
    FD_SET(ends[0], &set);
    FD_SET(ends[1], &set);
    SHOW(select(ends[1] + 1, &set, NULL, NULL, NULL) * 10 + FD_ISSET(ends[1], &set));
    close(ends[1]);
    events(ends[0]);
    READ(read(ends[0], buffer, 100));
    SHOW(read(ends[0], buffer, 100));
    pipe(ends), close(ends[0]), signal(SIGPIPE, SIG_IGN);
    events(ends[1]);
    SHOW(write(ends[1], "x", 1));

    const char *devices[] = {"/dev/null", "/dev/zero", "/dev/full"};
    for (int i = 0; i < 3; i++) {
        int fd = open(devices[i], O_RDWR | O_CREAT | O_TRUNC, 0);
        READ(read(fd, buffer, 3));
        SHOW(write(fd, BAD, 3));
        SHOW(lseek(fd, 5, SEEK_SET));
        SHOW(fstat(fd, &status) + status.st_rdev);
    }
    SHOW(read(open("/dev/urandom", O_RDONLY), buffer, 1000));
    SHOW(syscall(SYS_getrandom, buffer, 33, 0));
    SHOW(syscall(SYS_getrandom, BAD, 33, 0));
    READ(readlink("/proc/self/exe", buffer, 4096));
    READ(read(open("/proc/self/cmdline", O_RDONLY), buffer, 4096));
    READ(read(open("/proc/self/comm", O_RDONLY), buffer, 4096));
    dup2(open("text", O_RDONLY), 50), unlink("text");
    READ(readlink("/proc/self/fd/50", buffer, 4096));
    READ(read(open("/dev/fd/50", O_RDONLY), buffer, 4096));
    SHOW(open("/dev/fd/51", O_RDONLY));
}
