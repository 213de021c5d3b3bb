#include "machine/snapshot.h"

int upstream_version(const Host *host) {
    const char *debian = strstr(host->build, "Debian ");
    const int released = kernel_version(host->kernel),
              built = debian ? kernel_version(debian + strlen("Debian ")) : 0;

    /* A release candidate comes before the version that it names. */
    if (strstr(host->kernel, "-rc") && released > 0)
        return released - 1;
    return built / 1000 == released / 1000 ? built : released;
}

void snapshot_clear(Snapshot *snapshot) {
    FOREACH (vulnerability, &snapshot->vulnerabilities) {
        free(vulnerability->raw);
        free(vulnerability->problem);
        free(vulnerability->last_known);
    }
    LIST_CLEAR(&snapshot->vulnerabilities);
    parameters_clear(&snapshot->parameters);
    build_options_clear(&snapshot->build);
    *snapshot = (Snapshot){0};
}

const Vulnerability *snapshot_find(const Snapshot *snapshot, const char *name) {
    FOREACH (vulnerability, &snapshot->vulnerabilities)
        if (streq(vulnerability->name, name))
            return vulnerability;
    return NULL;
}

bool snapshot_same_lines(const Snapshot *a, const Snapshot *b) {
    FOREACH (one, &a->vulnerabilities) {
        const Vulnerability *other = snapshot_find(b, one->name);
        if (!other || !streq(one->raw, other->raw) || !streq(one->problem, other->problem))
            return false;
    }
    return a->vulnerabilities.count == b->vulnerabilities.count;
}

static bool hosts_equal(const Host *a, const Host *b) {
    return streq(a->name, b->name) && streq(a->machine_id, b->machine_id) && streq(a->kernel, b->kernel) &&
           streq(a->build, b->build) && streq(a->boot_id, b->boot_id);
}

bool snapshot_equal(const Snapshot *a, const Snapshot *b) {
    if (!snapshot_same_lines(a, b))
        return false;
    FOREACH (one, &a->vulnerabilities)
        if (!streq(one->last_known, snapshot_find(b, one->name)->last_known))
            return false;
    return hosts_equal(&a->host, &b->host) && cpu_equal(&a->cpu, &b->cpu) &&
           build_options_equal(&a->build, &b->build) && parameters_equal(&a->parameters, &b->parameters);
}

bool snapshot_same_kernel(const Snapshot *a, const Snapshot *b) {
    return texts_agree(a->host.kernel, b->host.kernel) && texts_agree(a->host.build, b->host.build);
}

bool snapshot_same_boot(const Snapshot *a, const Snapshot *b) {
    return a->host.boot_id[0] && streq(a->host.boot_id, b->host.boot_id) && snapshot_same_kernel(a, b) &&
           parameters_equal(&a->parameters, &b->parameters);
}
