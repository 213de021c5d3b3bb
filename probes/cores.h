/* The kinds of core that this process may run on. */
#pragma once

#include <sched.h>
#include <stddef.h>

#define CORE_KIND_LIMIT 2

typedef struct CoreKind {
    const char *name; /* "performance" and "efficiency", or just "uniform" */
    cpu_set_t cpus;
} CoreKind;

/* Takes the kinds from the kernel's lists under `sysfs`, never from CPU numbers. Returns their count. */
size_t core_kinds_read(const char *sysfs, const cpu_set_t *allowed, CoreKind kinds[CORE_KIND_LIMIT]);

/* The next CPU of the set after this one, going round. */
int cpu_after(const cpu_set_t *cpus, int cpu);

/* Reads the first line of a file; an empty one if there is none. */
void read_line(const char *folder, const char *path, char *line, size_t size);
