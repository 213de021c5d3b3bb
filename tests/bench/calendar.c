/* Preloaded, it moves the wall clock on by as many hours as the file $CALENDAR has bytes.
 *
 * libfaketime does not serve: it also shifts timers on CLOCK_BOOTTIME, until the kernel refuses them. */
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's names are reserved */
int clock_gettime(clockid_t clock, struct timespec *time) {
    const int r = (int)syscall(SYS_clock_gettime, clock, time);
    const char *path = getenv("CALENDAR");
    struct stat calendar;

    if (r == 0 && clock == CLOCK_REALTIME && path && stat(path, &calendar) == 0)
        time->tv_sec += calendar.st_size * 3600;
    return r;
}
