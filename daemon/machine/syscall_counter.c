#include "machine/syscall_counter.h"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <math.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/file.h"

#define TRACEFS "/sys/kernel/tracing"
#define TRACEPOINT_ID "events/raw_syscalls/sys_enter/id"

static uint64_t read_tracepoint_id(void) {
    AUTO_FREE char *text = file_read_value(TRACEFS, TRACEPOINT_ID);
    uint64_t id = 0;

    parse_unsigned(text, 10, &id);
    return id;
}

/* Where tracefs is not mounted, a child mounts it where nobody else sees it. 0 if there is no way. */
static uint64_t find_tracepoint_id(void) {
    uint64_t id = read_tracepoint_id();
    int ends[2];

    if (id != 0 || geteuid() != 0 || pipe2(ends, O_CLOEXEC) < 0)
        return id;
    AUTO_CLOSE int reader = ends[0], writer = ends[1];
    const pid_t child = fork();
    if (child == 0) {
        if (unshare(CLONE_NEWNS) == 0 && mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0 &&
            mount("tracefs", TRACEFS, "tracefs", 0, NULL) == 0)
            id = read_tracepoint_id();
        _exit(write(writer, &id, sizeof id) < 0);
    }
    close_descriptor(&writer);
    if (read(reader, &id, sizeof id) != sizeof id)
        id = 0;
    if (child > 0)
        waitpid(child, NULL, 0);
    return id;
}

static double syscall_time_s(void) {
    enum {
        BATCHES = 10,
        CALLS = 1000
    };
    int64_t fastest_us = INT64_MAX;

    for (int batch = 0; batch < BATCHES; batch++) {
        const int64_t start_us = clock_read_us(CLOCK_MONOTONIC);
        for (int call = 0; call < CALLS; call++)
            syscall(SYS_getppid);
        const int64_t took_us = clock_read_us(CLOCK_MONOTONIC) - start_us;
        fastest_us = MIN(fastest_us, took_us);
    }
    return (double)fastest_us / 1e6 / CALLS;
}

/* The counter is ours and stays off; the command inherits it, and its exec switches its copy on. */
int syscall_counter_open(double *ret_overhead_s) {
    struct perf_event_attr attributes = {.type = PERF_TYPE_TRACEPOINT,
                                         .size = sizeof attributes,
                                         .config = find_tracepoint_id(),
                                         .disabled = 1,
                                         .inherit = 1,
                                         .enable_on_exec = 1};

    if (attributes.config == 0)
        return -1;

    const double plain_s = syscall_time_s();
    const int counter = (int)syscall(SYS_perf_event_open, &attributes, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
    if (counter < 0)
        return -1;
    ioctl(counter, PERF_EVENT_IOC_ENABLE, 0);
    *ret_overhead_s = fmax(syscall_time_s() - plain_s, 0);
    ioctl(counter, PERF_EVENT_IOC_DISABLE, 0);
    ioctl(counter, PERF_EVENT_IOC_RESET, 0);
    return counter;
}
