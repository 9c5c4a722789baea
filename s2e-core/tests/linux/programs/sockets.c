/* Sockets that lead to each other, and the ways to wait for descriptors. */
#include "show.h"
#include <arpa/inet.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/sendfile.h>
#include <sys/un.h>
#include <sys/wait.h>

/* It waits for `awaited` first, since the host delivers in the background. */
static void events(int fd, short awaited) {
    struct pollfd request = {fd, awaited};
    if (awaited) poll(&request, 1, 5000);
    request.events = POLLIN | POLLOUT | POLLRDHUP;
    poll(&request, 1, 0), SHOW(request.revents);
}

static void ready(int epoll) {
    struct epoll_event found[4];
    for (int i = 0, count = SHOW(epoll_wait(epoll, found, 4, 1)); i < count; i++) SHOW(found[i].events * 100 + found[i].data.fd);
}

static int option(int fd, int name) {
    int value = -1;
    getsockopt(fd, SOL_SOCKET, name, &value, &(socklen_t){4});
    return value;
}

static int bound(int kind, struct sockaddr_in *address) {
    int fd = socket(AF_INET, kind, 0);
    *address = (struct sockaddr_in){AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    SHOW(bind(fd, (void *)address, sizeof *address));
    SHOW(getsockname(fd, (void *)address, &(socklen_t){sizeof *address}) + (address->sin_port != 0));
    return fd;
}

static void internet(void) {
    struct sockaddr_in address, from, own;
    socklen_t size = sizeof from;
    int server = bound(SOCK_STREAM | SOCK_NONBLOCK, &address), client = socket(AF_INET, SOCK_STREAM, 0);
    events(client, 0);
    SHOW(read(client, buffer, 1)), SHOW(write(client, "x", 1)), SHOW(shutdown(client, SHUT_WR));
    SHOW(bind(client, (void *)&address, sizeof address));
    SHOW(connect(socket(AF_INET, SOCK_STREAM, 0), (void *)&address, sizeof address));
    SHOW(accept(server, NULL, NULL)), SHOW(listen(server, 5)), SHOW(accept(server, NULL, NULL));
    SHOW(option(server, SO_ACCEPTCONN) * 10 + option(server, SO_TYPE));
    client = socket(AF_INET, SOCK_STREAM, 0);
    SHOW(connect(client, (void *)&address, sizeof address));
    events(server, POLLIN);
    int served = accept(server, (void *)&from, &size);
    getsockname(client, (void *)&own, &size), SHOW(memcmp(&own, &from, size));
    SHOW(recv(served, buffer, 9, MSG_DONTWAIT));
    setsockopt(served, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){0, 1000}, 16), SHOW(read(served, buffer, 9));
    SHOW(sendfile(client, open("text", O_RDONLY), &(off_t){7}, 99)), SHOW(shutdown(client, SHUT_WR));
    events(served, POLLRDHUP);
    READ(recv(served, buffer, 2, MSG_PEEK)), READ(recv(served, buffer, 99, MSG_WAITALL)), READ(read(served, buffer, 9));
    SHOW(lseek(served, 0, SEEK_SET)), STAT(fstat(served, &status)), SHOW(send(client, "x", 1, MSG_NOSIGNAL));
    SHOW(write(served, "bye", 3)), close(served);
    READ(recv(client, buffer, 99, MSG_WAITALL));

    server = bound(SOCK_DGRAM, &address), client = socket(AF_INET, SOCK_DGRAM, 0);
    SHOW(write(client, "x", 1));
    SHOW(sendto(client, "first", 5, 0, (void *)&address, sizeof address));
    SHOW(sendto(client, "", 0, 0, (void *)&address, sizeof address));
    READ(recvfrom(server, buffer, 3, 0, (void *)&from, &size)), SHOW(read(server, buffer, 9));
    SHOW(sendto(server, "answer", 6, 0, (void *)&from, size)), READ(read(client, buffer, 99));
}

static void local(void) {
    struct sockaddr_un name = {AF_UNIX, "socket"};
    int server = socket(AF_UNIX, SOCK_STREAM, 0), client = socket(AF_UNIX, SOCK_STREAM, 0), pair[2];
    SHOW(connect(client, (void *)&name, sizeof name));
    SHOW(bind(server, (void *)&name, sizeof name)), SHOW(bind(client, (void *)&name, sizeof name));
    STAT(stat("socket", &status)), SHOW(open("socket", O_RDONLY));
    SHOW(connect(client, (void *)&name, sizeof name)), listen(server, 1);
    if (fork() == 0) connect(client, (void *)&name, sizeof name), _exit(write(client, calloc(1, 1 << 20), 1 << 20) >> 20);
    close(client);
    long total = 0, count;
    for (int fd = accept(server, NULL, NULL); (count = read(fd, buffer, sizeof buffer)) > 0;) total += count;
    SHOW(total), wait(pair), SHOW(*pair);

    socketpair(AF_UNIX, SOCK_SEQPACKET, 0, pair);
    struct iovec parts[] = {{"ab", 2}, {"cde", 3}};
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = 2};
    SHOW(sendmsg(pair[0], &message, 0)), SHOW(write(pair[0], "f", 1));
    parts[0] = (struct iovec){buffer, 1}, parts[1] = (struct iovec){buffer + 1, 3};
    READ(recvmsg(pair[1], &message, 0)), SHOW(message.msg_flags);
    close(pair[0]), events(pair[1], 0);
    READ(read(pair[1], buffer, 9)), READ(read(pair[1], buffer, 9)), SHOW(write(pair[1], "x", 1));
}

static void waiting(void) {
    int epoll = epoll_create1(0), counter = eventfd(2, EFD_NONBLOCK), pair[2];
    socketpair(AF_UNIX, SOCK_STREAM, 0, pair);
    SHOW(epoll_ctl(epoll, EPOLL_CTL_ADD, open("/dev/null", O_RDONLY), &(struct epoll_event){EPOLLIN}));
    SHOW(epoll_ctl(epoll, EPOLL_CTL_DEL, counter, NULL));
    unsigned modes[] = {0, EPOLLET, EPOLLONESHOT};
    for (int i = 0; i < 3; i++) {
        SHOW(epoll_ctl(epoll, i ? EPOLL_CTL_MOD : EPOLL_CTL_ADD, pair[0], &(struct epoll_event){EPOLLIN | modes[i], {.fd = i}}));
        ready(epoll), write(pair[1], "x", 1), events(epoll, 0), ready(epoll), ready(epoll);
        write(pair[1], "x", 1), ready(epoll), read(pair[0], buffer, 9);
    }
    epoll_ctl(epoll, EPOLL_CTL_ADD, counter, &(struct epoll_event){EPOLLIN, {.fd = 7}});
    eventfd_t value;
    SHOW(eventfd_write(counter, 3)), ready(epoll), SHOW(eventfd_read(counter, &value)), SHOW(value), ready(epoll);
    SHOW(eventfd_read(counter, &value));
    eventfd_write(counter, 1), close(counter), ready(epoll);

    SHOW(mkfifo("named", 0600)), STAT(stat("named", &status)), SHOW(open("named", O_WRONLY | O_NONBLOCK));
    if (fork() == 0) _exit(write(open("named", O_WRONLY), "through", 7));
    int fd = open("named", O_RDONLY);
    READ(read(fd, buffer, 99)), READ(read(fd, buffer, 99)), wait(NULL);
}

static void run(char **argv) {
    signal(SIGPIPE, SIG_IGN);
    internet(), local(), waiting();
}
