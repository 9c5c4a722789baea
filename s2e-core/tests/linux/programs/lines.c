#include <stdlib.h>
#include <string.h>
#include <unistd.h>

volatile int counter;
void (*volatile wild)(void) = (void *)0x1234;

static inline __attribute__((always_inline)) void bump(void) {
    counter++; /* inlined */
}
/* no code */
__attribute__((noinline)) void inner(int choice) {
    bump();
    if (choice == 'w') wild();
    if (choice == 's') memset(__builtin_frame_address(0), 'A', counter * 32);
    if (choice == 'a') abort(); /* aborts */
    counter--;
}

__attribute__((noinline)) void outer(int choice) {
    inner(choice); /* calls inner */
    bump();
}

int main(void) {
    char choice = 0;
    if (read(0, &choice, 1) == 1) outer(choice);
    return counter;
}
