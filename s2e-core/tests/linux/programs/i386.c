/* What only a 32-bit program has: old system calls, thread segments, and frames without information. */
#include "show.h"
#include <asm/ldt.h>
#include <math.h>
#include <sys/auxv.h>
#include <sys/statfs.h>
#include <sys/sysinfo.h>
#include <sys/wait.h>

static void plain(int number, struct sigcontext context) {
    SHOW(number * 1000 + context.cs + context.gs);
    SHOW(context.fpstate->_st[0].exponent);
    context.fpstate->_st[0].exponent++;
    *(volatile unsigned long *)&context.ebx += 5;
}

static void frames(void) {
    /* With no restorer of libc's, the kernel has to provide one. */
    unsigned long action[5] = {(unsigned long)plain};
    SHOW(syscall(SYS_rt_sigaction, SIGTRAP, action, NULL, 8));
    int value = 10, doubled;
    asm volatile("fldpi; int3; fistpl %1" : "+b"(value), "=m"(doubled)::"memory");
    SHOW(value * 100 + doubled);
}

static void segments(void) {
    static int variables[2] = {7, 8};
    struct user_desc segment = {-1, (unsigned)variables, 0xfffff, .seg_32bit = 1, .limit_in_pages = 1};
    SHOW(syscall(SYS_set_thread_area, &segment));
    int found;
    asm volatile("mov %1, %%fs; mov %%fs:4, %0" : "=r"(found) : "r"(SHOW(segment.entry_number) * 8 + 3));
    SHOW(found);
    segment.base_addr -= 4;
    SHOW(syscall(SYS_set_thread_area, &segment));
    asm volatile("mov %%fs:4, %0" : "=r"(found));
    SHOW(found);
    for (int number = 11; number < 16; number++) {
        struct user_desc asked = {number};
        SHOW(syscall(SYS_get_thread_area, &asked));
        SHOW(asked.limit + ((unsigned *)&asked)[3]);
    }
    SHOW(syscall(SYS_set_thread_area, &(struct user_desc){segment.entry_number}));
    asm volatile("mov %%fs, %0" : "=r"(found));
    SHOW(found);
}

static void old_calls(void) {
    int file = SHOW(syscall(SYS_open, "text", O_RDWR));
    SHOW(fcntl(file, F_GETFL));
    SHOW(syscall(SYS_lseek, file, -3, SEEK_END));
    unsigned old[16];
    SHOW(syscall(SYS_fstat, file, old));
    SHOW(old[2] + old[3] + old[5]);
    struct stat64 large;
    SHOW(syscall(SYS_fstat64, file, &large));
    SHOW(large.st_size + large.st_mode + (large.st_ino == old[1]) + (large.st_mtime == old[10]));
    READ(read(file, buffer, 9));
    long mapping[6] = {0, 5, PROT_READ, MAP_PRIVATE, file, 0};
    SHOW(*(char *)syscall(SYS_mmap, mapping));
    SHOW(syscall(SYS_getuid) == getuid());
    SHOW(syscall(SYS_fchown, file, 0xffff, 0xffff));

    int far = open64("far", O_RDWR | O_CREAT, 0600);
    SHOW(pwrite64(far, "end", 3, 5LL << 32));
    SHOW(lseek64(far, -2, SEEK_END) >> 20);
    SHOW(*(char *)mmap64(NULL, 3, PROT_READ, MAP_PRIVATE, far, 5LL << 32));
    SHOW(open("far", O_RDONLY));
    SHOW(syscall(SYS_stat, "far", old));
    SHOW(syscall(SYS_pwrite64, file, "x", 1, 0, 1));
    struct statfs64 system;
    SHOW(fstatfs64(far, &system) + system.f_namelen);
    struct sysinfo machine;
    SHOW(sysinfo(&machine) + machine.mem_unit);
    SHOW(machine.totalram > 0);
}

static void show_long(long double value) { dprintf(1, "%La\n", value); }

static void run(char **argv) {
    dprintf(1, "%s\n", (char *)getauxval(AT_PLATFORM));
    frames();
    segments();
    old_calls();
    for (volatile long double x = 0.3; x < 1e30; x *= 1e5)
        show_long(expl(1 / x)), show_long(logl(x)), show_long(powl(x, 0.7)), show_long(atan2l(x, 2)), show_long(log1pl(x));
    /* A 64-bit shell, which starts this program again. */
    if (!fork()) execl("/bin/sh", "sh", "-c", "echo between; exec \"$0\"", argv[0], NULL);
    int ending;
    WORKS(syscall(SYS_waitpid, -1, &ending, 0));
    SHOW(ending);
}
