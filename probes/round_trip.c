/* One byte to another process and back: four system calls and two address-space switches. Both stay on
 * one CPU, since across two this would time a wake-up instead. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "probe.h"

static int start_partner(Fixture *fixture, int receive_fd, int send_fd) {
    const pid_t parent = getpid();

    fixture->partner = fork();
    if (fixture->partner == 0) {
        char byte = 0;
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (getppid() == parent)
            while (syscall(SYS_read, receive_fd, &byte, 1) == 1 && syscall(SYS_write, send_fd, &byte, 1) == 1)
                continue;
        _exit(0);
    }

    const int r = fixture->partner < 0 ? -errno : 0;
    close(receive_fd);
    if (send_fd != receive_fd)
        close(send_fd);
    return r;
}

int prepare_pipes(Fixture *fixture) {
    int there[2], back[2];

    if (pipe2(there, O_CLOEXEC) < 0)
        return -errno;
    fixture->send_fd = there[1];
    if (pipe2(back, O_CLOEXEC) < 0) {
        const int r = -errno;
        close(there[0]);
        return r;
    }
    fixture->receive_fd = back[0];
    return start_partner(fixture, there[0], back[1]);
}

int prepare_socket(Fixture *fixture) {
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return -errno;
    fixture->send_fd = fixture->receive_fd = ends[0];
    return start_partner(fixture, ends[1], ends[1]);
}

int run_round_trip(const Fixture *fixture, unsigned count) {
    char byte = 0;

    while (count-- > 0)
        if (syscall(SYS_write, fixture->send_fd, &byte, 1) != 1 ||
            syscall(SYS_read, fixture->receive_fd, &byte, 1) != 1)
            return -EPIPE;
    return 0;
}
