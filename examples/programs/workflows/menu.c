// One key chooses between two exits, a crash, a wait without end and a loop without end.
#include <stdio.h>
#include <unistd.h>

int main(void) {
    char key = 0;
    if (read(0, &key, 1) != 1) return 2;
    if (key == 'c') *(volatile int *)0 = 1;
    if (key == 'w') pause();
    if (key == 'l')
        for (volatile int side = 0;; side = 1 - side) {}
    if (key == 'q') {
        puts("\"bye\" \\N &lt; }");
        return 0;
    }
    return 1;
}
