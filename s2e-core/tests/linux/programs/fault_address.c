/* A handler that looks at the address of a fault, which the input chooses. */
#include "show.h"

static void on_fault(int number, siginfo_t *info, void *context) { _exit(info->si_addr == (void *)0x2a0 ? 42 : 7); }

static void run(char **argv) {
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO}, NULL);
    unsigned char byte;
    read(0, &byte, 1);
    if (argv[2][0] == 'l') *(volatile char *)(byte * 16L);
    ((void (*)(void))(0x280 + (byte & 3) * 16L))();
}
