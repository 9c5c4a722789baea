/* What happens here depends on libc's random numbers, and not on any input. */
#include <stdio.h>
#include <stdlib.h>

int main(void) {
    int first = rand(), second = rand();
    if (first % 1000 == 777 && second == first / 2) {
        printf("jackpot\n");
        return 0;
    }
    return 1;
}
