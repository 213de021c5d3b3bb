#include "state/identity.h"

/* The signature is that of the first core that is online, and on Arm the cores of one machine differ. */
static bool both_are_arm(const Snapshot *a, const Snapshot *b) {
    return a->cpu.architecture == ARCHITECTURE_ARM && b->cpu.architecture == ARCHITECTURE_ARM;
}

Identity identity_compare(const Snapshot *saved, const Snapshot *now) {
    const bool same_name = saved->host.name[0] && streq(saved->host.name, now->host.name);

    /* The id alone proves nothing: on a read-only root, an empty one is drawn anew at each boot. */
    if (!texts_agree(saved->host.machine_id, now->host.machine_id) && !same_name)
        return IDENTITY_CLONE;
    /* Nor does the CPU's name, which firmware and hypervisors rewrite. */
    return cpu_signatures_agree(&saved->cpu, &now->cpu) || both_are_arm(saved, now) ? IDENTITY_SAME
                                                                                    : IDENTITY_NEW_CPU;
}

void identity_keep_cpu(const Snapshot *saved, Snapshot *now) {
    if (both_are_arm(saved, now) && saved->host.boot_id[0] && streq(saved->host.boot_id, now->host.boot_id))
        now->cpu.signature = saved->cpu.signature;
}
