/* Passes a word of the input to the call that the second argument chooses, and exits with a digest of the result. */
#include "show.h"

static void run(char **argv) {
    union { long number; char text[9]; } in = {0};
    read(0, &in, 8);
    int fd = open("text", O_RDONLY);
    long result;
    switch (argv[2][0]) {
    case 'd': result = fcntl(in.number, F_GETFD); break;
    case 'c': result = read(fd, buffer, (unsigned)in.number); break;
    case 'p': result = write(1, (char *)(in.number & 0xffff), 1); break;
    case 's': result = lseek(fd, (int)in.number, SEEK_SET) < 0 ? -1 : read(fd, buffer, 100); break;
    case 'n': in.text[4] = 0, result = strchr("/", in.text[0]) ? 99 : access(in.text, F_OK); break;
    case 'm':
        for (int i = 0; i < 8; i++) in.text[i] |= 0x40;
        write(creat(in.text, 0600), "made", 4);
        result = read(open("EXPECTED", O_RDONLY), buffer, 9) + 10 * read(open(in.text, O_RDONLY), buffer, 9);
        result += unlink(in.text) + 100 * !access(in.text, F_OK);
        break;
    }
    _exit(result == -1 ? 100 + errno : result);
}
