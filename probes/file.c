/* Work on a small file. It lives in memory, so no disk is woken or timed. */
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "probe.h"

int prepare_read(Fixture *fixture) {
    const char block[256] = {0};

    fixture->receive_fd = memfd_create("probe", MFD_CLOEXEC);
    return fixture->receive_fd < 0 || write(fixture->receive_fd, block, sizeof block) < 0 ? -errno : 0;
}

int run_read(const Fixture *fixture, unsigned count) {
    char block[64];

    while (count-- > 0)
        if (pread(fixture->receive_fd, block, sizeof block, 0) < 0)
            return -errno;
    return 0;
}

/* Create, write, read and close. */
int run_file(const Fixture *fixture, unsigned count) {
    char block[256] = {0};

    (void)fixture;
    while (count-- > 0) {
        const int fd = memfd_create("probe", MFD_CLOEXEC);
        if (fd < 0)
            return -errno;

        const int r =
            write(fd, block, sizeof block) < 0 || pread(fd, block, sizeof block, 0) < 0 ? -errno : 0;
        close(fd);
        if (r < 0)
            return r;
    }
    return 0;
}
