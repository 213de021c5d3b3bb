/* The emptiest system call. It is issued raw, since libc may cache or bypass others. */
#include <sys/syscall.h>
#include <unistd.h>

#include "probe.h"

int run_syscall(const Fixture *fixture, unsigned count) {
    (void)fixture;
    while (count-- > 0)
        syscall(SYS_getppid);
    return 0;
}
