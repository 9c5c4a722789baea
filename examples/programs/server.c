// A server that forks for each connection, and divides by a digit of the request.
//
//     s2e run --sym-socket 0..4 -- ./server
#include <netinet/in.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static void serve(int connection) {
    unsigned char request[4];
    if (recv(connection, request, sizeof request, MSG_WAITALL) != sizeof request) {
        write(connection, "short\n", 6);
    } else if (memcmp(request, "DIV", 3) == 0) {
        volatile int share = 100 / (request[3] - '0');
        write(connection, share > 50 ? "much\n" : "less\n", 5);
    } else {
        write(connection, "what?\n", 6);
    }
}

int main(void) {
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    struct sockaddr_in address = {AF_INET, htons(7007), {htonl(INADDR_LOOPBACK)}};
    if (bind(listener, (struct sockaddr *)&address, sizeof address) || listen(listener, 8)) return 1;
    signal(SIGCHLD, SIG_IGN);
    for (;;) {
        int connection = accept(listener, NULL, NULL);
        if (fork() == 0) {
            serve(connection);
            return 0;
        }
        close(connection);
    }
}
