/* One byte each way over a loopback connection whose two ends this thread holds: four system calls through
 * the whole network stack, and no switch. */
#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include "probe.h"

/* A firewall may drop even loopback packets, and must then cost this probe only. */
static int open_socket(void) {
    const struct timeval patience = {.tv_usec = 200000};
    const int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), on = 1;

    if (fd < 0)
        return -errno;
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    return fd;
}

static int connect_ends(Fixture *fixture, int listener) {
    struct sockaddr_in server = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    struct sockaddr_in client = {0}, peer = {0};
    socklen_t size = sizeof server;

    fixture->send_fd = open_socket();
    if (fixture->send_fd < 0)
        return fixture->send_fd;
    if (bind(listener, (struct sockaddr *)&server, size) < 0 || listen(listener, 1) < 0 ||
        getsockname(listener, (struct sockaddr *)&server, &size) < 0 ||
        connect(fixture->send_fd, (struct sockaddr *)&server, size) < 0 ||
        getsockname(fixture->send_fd, (struct sockaddr *)&client, &size) < 0)
        return errno == EINPROGRESS ? -ETIMEDOUT : -errno;

    /* The accepted end inherits the listener's options. */
    fixture->receive_fd = accept4(listener, (struct sockaddr *)&peer, &size, SOCK_CLOEXEC);
    if (fixture->receive_fd < 0)
        return -errno;
    /* Outside the unit's private network, another process could have come first. */
    return peer.sin_port == client.sin_port && peer.sin_addr.s_addr == client.sin_addr.s_addr ? 0 : -EBUSY;
}

int prepare_tcp(Fixture *fixture) {
    const int listener = open_socket();

    if (listener < 0)
        return listener;

    const int r = connect_ends(fixture, listener);
    close(listener);
    return r;
}

static bool pass_byte(int from_fd, int to_fd) {
    char byte = 0;

    return send(from_fd, &byte, 1, MSG_NOSIGNAL) == 1 && recv(to_fd, &byte, 1, 0) == 1;
}

int run_tcp(const Fixture *fixture, unsigned count) {
    while (count-- > 0)
        if (!pass_byte(fixture->send_fd, fixture->receive_fd) ||
            !pass_byte(fixture->receive_fd, fixture->send_fd))
            return -EPIPE;
    return 0;
}
