// Twelve tumblers, each behind two branches that do not matter. The vault opens 36 forks deep.
#include <stdio.h>
#include <unistd.h>

static int clicks, rattles;

void click(void) { clicks++; }

void open_vault(void) { puts("open"); }

int main(void) {
    unsigned char turns[12][3];
    if (read(0, turns, sizeof turns) != sizeof turns) return 2;
    for (int i = 0; i < 12; i++) {
        if (turns[i][0] & 1) rattles++;
        if (turns[i][1] & 1) rattles++;
        if (turns[i][2] == "open sesame!"[i]) click();
    }
    if (clicks < 12) return 1;
    open_vault();
    return 0;
}
