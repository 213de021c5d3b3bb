#include "machine/counters.h"

#include <math.h>

#include "base/file.h"

/* USER_HZ, which is the same on every architecture that Linux still runs on but Alpha. */
#define TICKS_PER_S 100.0
/* /proc/stat has a line for each CPU and a number for each interrupt. */
#define STAT_LIMIT_BYTES (4 * MIB)

enum {
    TICKS_USER,
    TICKS_NICE,
    TICKS_SYSTEM,
    TICKS_IDLE,
    TICKS_IOWAIT,
    TICKS_IRQ,
    TICKS_SOFTIRQ,
    TICKS_STEAL,
    TICKS_GUEST, /* these two are also in the first two */
    TICKS_GUEST_NICE,
    TICKS_COUNT,
};

static const char *after_word(const char *text, const char *name) {
    for (const char *line = text; line; line = strchr(line, '\n') ? strchr(line, '\n') + 1 : NULL) {
        const char *rest = starts_with(line, name);
        if (rest && *rest == ' ')
            return rest;
    }
    return NULL;
}

/* Moves on past the number. NaN at the end of the line, or at anything else. */
static double next_number(const char **at) {
    const char *start = *at + strspn(*at, " ");
    const size_t digits = strspn(start, "0123456789");

    *at = start + digits;
    return digits > 0 && digits <= 20 ? (double)strtoull(start, NULL, 10) : NAN;
}

double counter_in(const char *text, const char *name) {
    const char *at = after_word(text, name);

    return at ? next_number(&at) : NAN;
}

static char *read_whole(const char *root, const char *name) {
    AUTO_FREE char *path = path_join(root, name);
    AUTO_TEXT Text text = {0};
    Error ignored;

    return file_read(path, STAT_LIMIT_BYTES, &text, &ignored) < 0 ? NULL : text_take(&text);
}

static size_t count_cpus(const char *stat) {
    size_t count = 0;

    for (const char *at = strstr(stat, "\ncpu"); at; at = strstr(at + 1, "\ncpu"))
        count++;
    return count;
}

bool counters_read(const char *root, int64_t time_s, Counters *ret) {
    AUTO_FREE char *stat = read_whole(root, "proc/stat");
    const char *at = after_word(stat, "cpu");
    double seconds[TICKS_COUNT];

    if (!at)
        return false;
    for (size_t i = 0; i < TICKS_COUNT; i++) {
        seconds[i] = next_number(&at) / TICKS_PER_S;
        if (isnan(seconds[i]) && i <= TICKS_IDLE)
            return false;
        seconds[i] = isnan(seconds[i]) ? 0 : seconds[i];
    }

    AUTO_FREE char *vmstat = read_whole(root, "proc/vmstat");
    AUTO_FREE char *boot_id = file_read_value(root, "proc/sys/kernel/random/boot_id");
    const double system_s = seconds[TICKS_SYSTEM] + seconds[TICKS_IRQ] + seconds[TICKS_SOFTIRQ];
    *ret = (Counters){
        .time_s = time_s,
        .booted_s = (int64_t)fmin(fmax(counter_in(stat, "btime"), 0), (double)time_s),
        .busy_s = seconds[TICKS_USER] + seconds[TICKS_NICE] + system_s,
        .system_s = system_s,
        .guest_s = seconds[TICKS_GUEST] + seconds[TICKS_GUEST_NICE],
        .switches = counter_in(stat, "ctxt"),
        .faults = counter_in(vmstat, "pgfault"),
        .cpu_count = count_cpus(stat),
    };
    ret->awake_s = ret->busy_s + seconds[TICKS_IDLE] + seconds[TICKS_IOWAIT] + seconds[TICKS_STEAL];
    STRING_SET(ret->boot_id, boot_id);
    return true;
}
