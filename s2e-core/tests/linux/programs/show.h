/* The programs print what the kernel answers. They work in the folder that their first argument names. */
#define _GNU_SOURCE
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

static long show(const char *call, long result) {
    dprintf(1, "%s = %ld, errno %d\n", call, result, result == -1 ? errno : 0);
    return result;
}
#define SHOW(call) show(#call, (long)(call))
/* For a result that differs from run to run. */
#define WORKS(call) show(#call, (long)(call) == -1 ? -1 : 0)

static char buffer[1 << 17];
static struct stat status;
#define BAD ((void *)16)

static void show_bytes(long count) {
    for (long i = 0; i < count; i++) dprintf(1, buffer[i] >= ' ' ? "%c" : "\\%d", buffer[i]);
    dprintf(1, "\n");
}
#define READ(call) show_bytes(SHOW(call))

static void show_status(long result) {
    if (result != 0) return;
    dprintf(1, "mode %o owner %d", status.st_mode, status.st_uid);
    if (!S_ISDIR(status.st_mode)) dprintf(1, " links %ld size %ld", (long)status.st_nlink, (long)status.st_size);
    dprintf(1, "\n");
}
#define STAT(call) show_status(SHOW(call))

static void run(char **argv);

int main(int argc, char **argv) {
    umask(022);
    if (argc < 2 || chdir(argv[1]) != 0) return 255;
    run(argv);
    return 0;
}
