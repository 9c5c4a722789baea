/* S2E's guest instruction: a maze, an assumption and fork_count, with a number of paths that can be worked out by hand.
 *
 *     cc -g -I s2e-plugins/include examples/programs/guest/maze.c -o maze
 *     s2e run --trace -- ./maze && forkprofiler -outputdir=s2e-last
 *
 * Each step is one of four moves, so the three tests of a step fork three times. A move into a wall, or onto a cell that
 * was visited, ends the path. The maze is a tree of 7 free cells, so a step is taken from each of them once:
 * 7 * 3 = 21 forks, and 22 paths, of which one reaches the goal. That one makes two more states: 24 paths in all.
 */
#include <s2e.h>

static char maze[4][8] = {
    "+-----+",
    "|   |#|",
    "| |   |",
    "+-----+",
};

int main(void) {
    unsigned char moves[9] = {0};
    int x = 1, y = 1;
    s2e_make_symbolic(moves, sizeof moves, "moves");
    for (unsigned step = 0; step < sizeof moves; step++)
        s2e_assume(moves[step] < 4);

    for (unsigned step = 0; maze[y][x] != '#'; step++) {
        if (maze[y][x] != ' ')
            s2e_kill_state(1, "blocked");
        maze[y][x] = 'X';
        if (moves[step] == 0) /* up */
            y--;
        else if (moves[step] == 1) /* down */
            y++;
        else if (moves[step] == 2) /* left */
            x--;
        else
            x++;
    }
    s2e_fork_count(2);
    s2e_printf("solved by state %u", s2e_get_path_id());
    return 0;
}
