/* Signal handlers: what they are told, what they run under, and what they interrupt. */
#include "show.h"
#include <setjmp.h>
#include <sys/time.h>
#include <ucontext.h>
#include <xmmintrin.h>

#ifdef __i386__
#define REG_RIP REG_EIP
#define REG_RAX REG_EAX
/* The area of `fxsave` follows the older one. */
#define XMM3(state) (((unsigned *)(state))[(112 + 160 + 3 * 16) / 4])
#else
#define XMM3(state) ((state)->_xmm[3].element[0])
#endif

static sigjmp_buf back;
static char alternate[1 << 16], *page;
static volatile int calls;
static int ends[2];

static long mask(void) {
    sigset_t set;
    sigprocmask(SIG_BLOCK, NULL, &set);
    return *(long *)&set;
}

static void on(int number, void (*handler)(int, siginfo_t *, void *), int flags) {
    struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags};
    sigaddset(&action.sa_mask, SIGTTIN);
    sigaction(number, &action, NULL);
}

static void tell(int number, siginfo_t *info, void *raw) {
    ucontext_t *context = raw;
    stack_t stack;
    sigaltstack(NULL, &stack);
    dprintf(1, "signal %d code %d own %d value %d mask %lx was %lx alternate %d %d mxcsr %x\n", number, info->si_code,
            info->si_pid == getpid(), info->si_value.sival_int, mask(), *(long *)&context->uc_sigmask,
            (unsigned long)((char *)&stack - alternate) < sizeof alternate, stack.ss_flags, _mm_getcsr());
    calls++;
}

static void escape(int number, siginfo_t *info, void *raw) {
    greg_t *saved = ((ucontext_t *)raw)->uc_mcontext.gregs;
    char *address = info->si_addr;
    long where = address == (char *)saved[REG_RIP] ? -1 : address >= page && address < page + 12288 ? address - page : (long)address;
    dprintf(1, "fault %d code %d at %ld trap %lld write %lld\n", number, info->si_code, where, (long long)saved[REG_TRAPNO], saved[REG_ERR] & 2LL);
    siglongjmp(back, 1);
}
#define FAULT(code) if (!sigsetjmp(back, 1)) { code; SHOW(0); }

static void unprotect(int number, siginfo_t *info, void *raw) { mprotect(page, 4096, PROT_READ | PROT_WRITE); }
static void feed(int number, siginfo_t *info, void *raw) { write(ends[1], "x", 1); }
static void edit(int number, siginfo_t *info, void *raw) {
    mcontext_t *context = &((ucontext_t *)raw)->uc_mcontext;
    SHOW(context->gregs[REG_EFL] & 0xcd5);
    SHOW(XMM3(context->fpregs));
    context->gregs[REG_RAX] += 5, context->gregs[REG_EFL] ^= 1, XMM3(context->fpregs)++;
    asm volatile("pxor %%xmm3, %%xmm3" ::: "xmm3");
}
static void on_overflow(int number, siginfo_t *info, void *raw) { siglongjmp(back, SHOW(number)); }
static int recurse(volatile char *above) {
    volatile char room[4000];
    return recurse(room) + *above;
}
static void soon(void) { setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 30000}, NULL); }

static void run(char **argv) {
    SHOW(sigaltstack(&(stack_t){.ss_sp = alternate, .ss_size = sizeof alternate}, NULL));
    _mm_setcsr(0x5f80);
    int flags[] = {0, SA_NODEFER, SA_ONSTACK, SA_RESETHAND};
    for (int i = 0; i < 4; i++) on(SIGUSR1, tell, flags[i]), raise(SIGUSR1), SHOW(mask());
    SHOW(_mm_getcsr());
    SHOW(signal(SIGUSR1, SIG_IGN));

    sigset_t all, none;
    sigfillset(&all), sigemptyset(&none);
    on(SIGUSR1, tell, 0), on(SIGUSR2, tell, 0), on(SIGRTMIN, tell, 0);
    sigprocmask(SIG_BLOCK, &all, NULL);
    for (int i = 1; i < 3; i++) kill(getpid(), SIGUSR2), kill(getpid(), SIGUSR1), sigqueue(getpid(), SIGRTMIN, (union sigval){i});
    sigprocmask(SIG_SETMASK, &none, NULL);
    sigprocmask(SIG_BLOCK, &all, NULL);
    raise(SIGUSR1);
    SHOW(sigsuspend(&none));
    raise(SIGUSR1);
    SHOW(ppoll(NULL, 0, NULL, &none));
    SHOW(mask());
    raise(SIGTERM);
    SHOW(sigwaitinfo(&all, NULL));
    SHOW(sigtimedwait(&all, NULL, &(struct timespec){0, 1000}));
    sigprocmask(SIG_SETMASK, &none, NULL);

    page = mmap(NULL, 12288, PROT_READ, MAP_PRIVATE, open("text", O_RDONLY), 0);
    munmap(page + 8192, 4096);
    int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL};
    for (int i = 0; i < 4; i++) on(faults[i], escape, 0);
    volatile int zero = 0;
    FAULT(*(volatile char *)BAD)
    FAULT(*(volatile char *)(page + 7) = 1)
    FAULT(*(volatile long *)(page + 4093))
    FAULT(*(volatile char *)(page + 8200))
    FAULT(*(volatile char *)(1L << 60))
    FAULT(((void (*)(void))page)())
    FAULT(calls = 7 / zero)
    FAULT(__builtin_trap())
    FAULT(asm volatile("hlt"))
    on(SIGSEGV, unprotect, 0);
    SHOW(*(volatile char *)page = 3);
    on(SIGSEGV, on_overflow, SA_ONSTACK);
    FAULT(recurse(page))

    on(SIGTRAP, edit, 0);
    int value = 10, vector, below;
    asm volatile("movd %0, %%xmm3; cmp $11, %0; int3; mov $0, %2; adc $0, %2; movd %%xmm3, %1"
                 : "+a"(value), "=r"(vector), "=r"(below)::"xmm3", "cc", "memory");
    SHOW(value * 1000 + vector * 10 + below);

    pipe(ends);
    on(SIGALRM, tell, 0);
    soon(), SHOW(read(ends[0], buffer, 1));
    soon(), SHOW(pause());
    struct timespec left;
    on(SIGALRM, tell, SA_RESTART);
    soon(), SHOW(nanosleep(&(struct timespec){9, 900000000}, &left) * 100 + (left.tv_sec > 5));
    soon(), SHOW(write(ends[1], buffer, sizeof buffer));
    read(ends[0], buffer, sizeof buffer);
    calls = 0, soon();
    while (!calls) {}
    on(SIGALRM, feed, SA_RESTART);
    soon(), SHOW(read(ends[0], buffer, 1));
    timer_t timer;
    SHOW(timer_create(CLOCK_MONOTONIC, NULL, &timer));
    SHOW(timer_settime(timer, 0, &(struct itimerspec){{0, 1000000}, {0, 1000000}}, NULL));
    for (int i = 0; i < 3; i++) SHOW(read(ends[0], buffer, 1));
    SHOW(timer_delete(timer));
}
