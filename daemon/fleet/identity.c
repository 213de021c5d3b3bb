#include "fleet/identity.h"

#include <sys/param.h>

#include "base/clock.h"

#define DAY_US (DAY_S * USEC_PER_S)
#define NAMES_IN_WARNING 30

/* A machine may go from localhost to a name from DHCP to its own. More names than that in a day are many
 * machines, even under one boot id, as copies of a running virtual machine have. */
#define MOST_NAMES 3

/* A running host reports daily. One that has been quiet for most of a day has had its turn. */
#define QUIET_US (DAY_US - HOUR_S * USEC_PER_S / 2)

char *host_names(const HostList *hosts, size_t limit) {
    Text text = {0};

    for (size_t i = 0; i < hosts->count && i < limit; i++)
        text_add(&text, "%s%s", i > 0 ? ", " : "", hosts->items[i]->name);
    if (hosts->count > limit)
        text_add(&text, " and %zu more", hosts->count - limit);
    return text_take(&text);
}

static int compare_by_id_and_time(const void *left, const void *right) {
    const FleetHost *a = *(FleetHost *const *)left, *b = *(FleetHost *const *)right;

    if (a->machine_id != b->machine_id)
        return strcmp(a->machine_id, b->machine_id);
    return FIRST_DIFFERENCE(COMPARE(a->latest.time_us, b->latest.time_us),
                            COMPARE(a->latest.position, b->latest.position), strcmp(a->key, b->key));
}

static bool is_crowd(FleetHost *const *names, size_t count) {
    for (size_t i = 0; i + MOST_NAMES < count; i++)
        if (names[i + MOST_NAMES]->latest.time_us - names[i]->latest.time_us < DAY_US)
            return true;
    return false;
}

/* A boot has one kernel and one command line, whatever its id says. */
static bool share_a_boot(const FleetHost *old, const FleetHost *new) {
    if (old->latest_boot == 0 || !cpu_may_be_same(profile_cpu(old->profile), profile_cpu(new->profile)) ||
        arrival_is_later(&old->latest, &new->latest))
        return false;
    if (old->latest_boot == new->latest_boot)
        return old->profile->kernel == new->profile->kernel &&
               old->profile->parameters == new->profile->parameters;
    return old->latest_boot == new->first_boot;
}

static bool lived_side_by_side(const FleetHost *old, const FleetHost *new) {
    return !cpu_may_be_same(profile_cpu(old->profile), profile_cpu(new->profile)) ||
           new->first_us <= old->latest.time_us;
}

static bool has_problem(const FleetHost *host, const Problem *wanted) {
    FOREACH (problem, &host->problems)
        if (*problem == wanted)
            return true;
    return false;
}

/* For a new name that came with a reboot. A renamed host takes its alerts along. */
static bool seems_to_succeed(const FleetHost *old, const FleetHost *new) {
    if (new->latest.time_us - old->latest.time_us >= QUIET_US)
        return true;
    FOREACH (problem, &old->problems)
        if ((*problem)->kind == PROBLEM_ALERT && !has_problem(new, *problem))
            return false;
    return old->latest.stream != 0 && old->latest.stream == new->latest.stream;
}

static void merge(FleetHost *old, FleetHost *new, Pool *pool) {
    old->renamed_to = new;
    new->earlier_names = pool_names_union(
        pool, pool_names_union(pool, new->earlier_names, old->earlier_names), pool_one_name(pool, old->name));
    if (old->first_us < new->first_us) {
        new->first_us = old->first_us;
        new->first_boot = old->first_boot;
    }
    FOREACH (trial, &old->trials)
        host_add_trial(new, trial);
}

/* One id under several names, the least recent first. Returns how many machines that is. */
static size_t resolve_id(FleetHost **names, size_t count, Pool *pool, Strings *warnings) {
    size_t kept = 0;

    if (is_crowd(names, count))
        return count;
    for (size_t old = 0; old < count; old++) {
        for (size_t new = old + 1; new < count && !names[old]->renamed_to; new ++)
            if (share_a_boot(names[old], names[new]))
                merge(names[old], names[new], pool);
        if (!names[old]->renamed_to)
            names[kept++] = names[old];
    }

    /* Once an id is known to be cloned, a name that falls quiet is a silent clone. */
    if (kept > MOST_NAMES)
        return kept;
    for (size_t i = 1; i < kept; i++)
        if (lived_side_by_side(names[i - 1], names[i]) || !seems_to_succeed(names[i - 1], names[i]))
            return kept;
    for (size_t i = 0; i + 1 < kept; i++) {
        strings_add_owned(warnings, string_format("%s, last heard of on %s, is taken for an earlier name of "
                                                  "%s, which has its machine id and CPU",
                                                  names[i]->name,
                                                  date_format(names[i]->latest.time_us / USEC_PER_S).text,
                                                  names[kept - 1]->name));
        merge(names[i], names[kept - 1], pool);
    }
    return 1;
}

static int compare_by_name(const void *left, const void *right) {
    return compare_naturally((*(FleetHost *const *)left)->name, (*(FleetHost *const *)right)->name);
}

static void warn_of_clones(FleetHost **clones, size_t count, Strings *warnings) {
    qsort(clones, count, sizeof(FleetHost *), compare_by_name);

    AUTO_FREE char *names = host_names(&(HostList){(const FleetHost **)clones, count}, NAMES_IN_WARNING);
    strings_add_owned(warnings,
                      string_format("%zu hosts share one machine id, as clones of an image do: %s. Give "
                                    "each its own with systemd-machine-id-setup",
                                    count, names));
}

void identities_resolve(Hosts *hosts, Pool *pool, Strings *warnings) {
    LIST_SORT(hosts, compare_by_id_and_time);
    for (size_t first = 0, end = 0; first < hosts->count; first = end) {
        while (end < hosts->count && hosts->items[end]->machine_id == hosts->items[first]->machine_id)
            end++;
        if (end - first == 1 || is_empty(hosts->items[first]->machine_id))
            continue;

        const size_t size = (end - first) * sizeof(FleetHost *);
        AUTO_FREE FleetHost **names = memcpy(allocated(malloc(size)), hosts->items + first, size);
        const size_t machines = resolve_id(names, end - first, pool, warnings);
        if (machines > 1)
            warn_of_clones(names, machines, warnings);
    }
}
