#include "cost/usage.h"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <math.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/file.h"

#define TRACEFS "/sys/kernel/tracing"
#define TRACEPOINT_ID "events/raw_syscalls/sys_enter/id"
#define ASSUMED_CYCLE_NS (1 / 3.0)

enum {
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
    EXIT_SIGNALLED = 128,
};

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

/* The counter is ours and stays off; the command inherits it, and its exec switches its copy on.
 * Counting slows each call about as much as a mitigation does, so that is measured, to be taken off. */
static int open_syscall_counter(double *ret_overhead_s) {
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

/* Ours include those of the children that we have reaped. */
static double reads_and_writes(void) {
    AUTO_FREE char *text = file_read_value(NULL, "proc/self/io");
    const char *reads = strstr(or_empty(text), "syscr:"), *writes = strstr(or_empty(text), "syscw:");

    return reads && writes ? strtod(reads + strlen("syscr:"), NULL) + strtod(writes + strlen("syscw:"), NULL)
                           : 0;
}

static double seconds(struct timeval time) {
    return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

static int spawn(char *const *argv, pid_t *ret) {
    int ends[2], failure = 0;

    if (pipe2(ends, O_CLOEXEC) < 0)
        return -errno;
    AUTO_CLOSE int reader = ends[0], writer = ends[1];
    *ret = fork();
    if (*ret < 0)
        return -errno;
    if (*ret == 0) {
        execvp(argv[0], argv);
        failure = errno;
        _exit(write(writer, &failure, sizeof failure) < 0);
    }
    close_descriptor(&writer);
    if (read(reader, &failure, sizeof failure) > 0)
        waitpid(*ret, NULL, 0);
    return -failure;
}

int usage_measure(char *const *argv, CommandRun *ret, Error *error) {
    double overhead_s = 0;
    AUTO_CLOSE int counter = open_syscall_counter(&overhead_s);
    const double calls_before = reads_and_writes();
    const int64_t start_us = clock_read_us(CLOCK_MONOTONIC);
    struct rusage used = {0};
    uint64_t syscalls = 0;
    pid_t child = 0;
    int status = 0;

    const int r = spawn(argv, &child);
    if (r < 0) {
        ret->exit_status = r == -ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
        return error_set(error, r, "cannot run %s: %s", argv[0], strerror(-r));
    }
    /* Ctrl-C is for the command; what it has used until then is still worth reporting. */
    signal(SIGINT, SIG_IGN);
    signal(SIGQUIT, SIG_IGN);
    wait4(child, &status, 0, &used);

    ret->usage.elapsed_s = (double)(clock_read_us(CLOCK_MONOTONIC) - start_us) / 1e6;
    ret->all_syscalls =
        counter >= 0 && read(counter, &syscalls, sizeof syscalls) == sizeof syscalls && syscalls > 0;
    ret->usage.syscalls = ret->all_syscalls ? (double)syscalls : fmax(reads_and_writes() - calls_before, 0);
    ret->usage.switches = (double)(used.ru_nvcsw + used.ru_nivcsw);
    ret->usage.preemptions = (double)used.ru_nivcsw;
    ret->usage.faults = (double)(used.ru_minflt + used.ru_majflt);
    ret->usage.system_s = seconds(used.ru_stime);
    ret->usage.user_s = seconds(used.ru_utime);
    ret->counting_s = fmin((double)syscalls * overhead_s, ret->usage.system_s);
    ret->exit_status = WIFSIGNALED(status) ? EXIT_SIGNALLED + WTERMSIG(status) : WEXITSTATUS(status);
    return 0;
}

/* A command that runs in parallel loses its share of the CPU time; one that waits, of the whole. */
CommandCost command_cost(const Estimate *estimate, const CommandRun *run) {
    const double time_s =
        fmax(fmax(run->usage.elapsed_s, run->usage.system_s + run->usage.user_s) - run->counting_s, 1e-6);
    Usage usage = run->usage;

    usage.system_s -= run->counting_s;
    const bool clock_is_assumed = isnan(estimate->timings.cycle_ns);
    const Range lost = prices_lost_s(&estimate->prices, &usage,
                                     clock_is_assumed ? ASSUMED_CYCLE_NS : estimate->timings.cycle_ns);

    if (estimate->no_basis)
        return (CommandCost){{NAN, NAN, NAN}, {NAN, NAN, NAN}, EVIDENCE_UNKNOWN};
    return (CommandCost){
        .lost_s = lost,
        .slowdown = {lost.low / (time_s - lost.low), lost.mid / (time_s - lost.mid),
                     lost.high / (time_s - lost.high)},
        .evidence =
            estimate->prices.probed || estimate->prices.site ? EVIDENCE_CALIBRATED : EVIDENCE_MODELLED,
        .clock_is_assumed = clock_is_assumed,
    };
}
