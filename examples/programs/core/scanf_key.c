// A number read by scanf, printed, then tested: the predicted output must match the input.
// run: --sym-stdin 4
// outcomes: 42 0 1
#include <stdio.h>

int main(void) {
    int key;
    if (scanf("%d", &key) != 1) return 1;
    printf("key %d\n", key);
    if (key * 3 + 7 != 4018) return 0;
    puts("accepted");
    return 42;
}
