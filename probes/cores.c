#include "cores.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void read_line(const char *folder, const char *path, char *line, size_t size) {
    char full[1024];

    snprintf(full, sizeof full, "%s/%s", folder, path);
    FILE *file = fopen(full, "re");
    if (!file || !fgets(line, (int)size, file))
        line[0] = '\0';
    line[strcspn(line, "\n")] = '\0';
    if (file)
        fclose(file);
}

/* "0-15,32" */
static void read_cpu_list(const char *sysfs, const char *path, const cpu_set_t *allowed, cpu_set_t *ret) {
    char line[4096];

    CPU_ZERO(ret);
    read_line(sysfs, path, line, sizeof line);
    for (char *at = line; *at >= '0' && *at <= '9'; at += *at == ',') {
        const size_t first = strtoul(at, &at, 10), last = *at == '-' ? strtoul(at + 1, &at, 10) : first;
        for (size_t cpu = first; cpu <= last && cpu < CPU_SETSIZE; cpu++)
            if (CPU_ISSET(cpu, allowed))
                CPU_SET(cpu, ret);
    }
}

/* Arm and AMD name no core types, but give each CPU a capacity. */
static void split_by_capacity(const char *sysfs, const cpu_set_t *allowed, cpu_set_t *fast, cpu_set_t *slow) {
    long capacities[CPU_SETSIZE] = {0}, lowest = 0, highest = 0;

    for (size_t cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        char path[80], line[32];
        if (!CPU_ISSET(cpu, allowed))
            continue;
        snprintf(path, sizeof path, "devices/system/cpu/cpu%zu/cpu_capacity", cpu);
        read_line(sysfs, path, line, sizeof line);
        capacities[cpu] = strtol(line, NULL, 10);
        if (capacities[cpu] > highest)
            highest = capacities[cpu];
        if (lowest == 0 || capacities[cpu] < lowest)
            lowest = capacities[cpu];
    }
    /* Favoured cores of one type differ by a few percent. */
    for (size_t cpu = 0; cpu < CPU_SETSIZE && lowest > 0 && lowest * 10 < highest * 9; cpu++)
        if (capacities[cpu] == highest || capacities[cpu] == lowest)
            CPU_SET(cpu, capacities[cpu] == highest ? fast : slow);
}

size_t core_kinds_read(const char *sysfs, const cpu_set_t *allowed, CoreKind kinds[CORE_KIND_LIMIT]) {
    CoreKind found[] = {{.name = "performance"}, {.name = "efficiency"}};
    size_t count = 0;

    read_cpu_list(sysfs, "devices/cpu_core/cpus", allowed, &found[0].cpus);
    read_cpu_list(sysfs, "devices/cpu_atom/cpus", allowed, &found[1].cpus);
    if (CPU_COUNT(&found[0].cpus) + CPU_COUNT(&found[1].cpus) == 0)
        split_by_capacity(sysfs, allowed, &found[0].cpus, &found[1].cpus);
    for (size_t i = 0; i < CORE_KIND_LIMIT; i++)
        if (CPU_COUNT(&found[i].cpus) > 0)
            kinds[count++] = found[i];
    if (count == 0)
        kinds[count++] = (CoreKind){"uniform", *allowed};
    return count;
}

int cpu_after(const cpu_set_t *cpus, int cpu) {
    for (int step = 1; step <= CPU_SETSIZE; step++)
        if (CPU_ISSET((size_t)((cpu + step) % CPU_SETSIZE), cpus))
            return (cpu + step) % CPU_SETSIZE;
    return cpu;
}
