#include "audit/kernel_updates.h"

#include <math.h>

void kernel_update_clear(KernelUpdate *update) {
    FOREACH_ROW (flaws, update->flaws)
        strings_clear(flaws);
}

void kernel_updates_clear(KernelUpdates *updates) {
    FOREACH (update, updates)
        kernel_update_clear(update);
    LIST_CLEAR(updates);
}

/* The oldest harmless update makes room, or else the oldest. */
static KernelUpdate *add_update(KernelUpdates *updates) {
    if (updates->count == KERNEL_UPDATE_LIMIT) {
        size_t dropped = 0;
        while (dropped < updates->count && updates->items[dropped].flaws[KIND_WEAKENED].count > 0)
            dropped++;
        dropped %= updates->count;
        kernel_update_clear(&updates->items[dropped]);
        LIST_REMOVE(updates, dropped);
    }
    return LIST_ADD(updates);
}

KernelUpdate kernel_update_from_diff(const Diff *diff) {
    KernelUpdate update = {0};

    FOREACH (change, &diff->changes) {
        if (change->kind == KIND_REWORDED)
            continue;
        update.has_other_cause |= change->cause != CAUSE_KERNEL;
        if (change->cause == CAUSE_KERNEL && !change->approved)
            strings_add(&update.flaws[change->kind], change->name);
    }
    return update;
}

void kernel_updates_note(KernelUpdates *updates, const Snapshot *before, const Snapshot *after,
                         const Diff *diff) {
    if (snapshot_same_kernel(before, after))
        return;

    KernelUpdate *update = add_update(updates);
    *update = kernel_update_from_diff(diff);
    update->time_s = after->time_s;
    STRING_SET(update->kernel, after->host.kernel);
    STRING_SET(update->previous, before->host.kernel);
}

void kernel_updates_note_step(KernelUpdates *updates, const char *kernel_before, const char *kernel_after,
                              const char *probe, double ratio) {
    KernelUpdate *latest = updates->count > 0 ? &updates->items[updates->count - 1] : NULL;

    if (!latest || latest->has_other_cause || streq(kernel_before, kernel_after) ||
        !streq(latest->kernel, kernel_after))
        return;
    STRING_SET(latest->probe, probe);
    latest->cost_change = ratio;
}

void kernel_updates_to_json(const KernelUpdates *updates, Json *array) {
    FOREACH (update, updates) {
        Json *json = json_append_object(array);
        json_put_time(json, "time", update->time_s);
        json_put_string(json, "kernel", update->kernel);
        json_put_string(json, "previous", update->previous);
        /* Every status carries these, and most updates change nothing. */
        for (Kind kind = KIND_WEAKENED; kind > KIND_REWORDED; kind--)
            if (update->flaws[kind].count > 0)
                json_put_strings(json, kind_names[kind], &update->flaws[kind]);
        if (update->has_other_cause)
            json_put_bool(json, "other_cause", true);
        if (update->probe[0]) {
            json_put_string(json, "probe", update->probe);
            json_put_number(json, "cost_change", update->cost_change, 4);
        }
    }
}

void kernel_updates_from_json(Json *array, KernelUpdates *updates) {
    JSON_FOREACH (json, array) {
        KernelUpdate *update = add_update(updates);
        *update =
            (KernelUpdate){json_get_time(json, "time"), .has_other_cause = json_get_bool(json, "other_cause"),
                           .cost_change = json_get_number(json, "cost_change")};
        STRING_SET(update->kernel, json_get_string(json, "kernel"));
        STRING_SET(update->previous, json_get_string(json, "previous"));
        STRING_SET(update->probe, isnan(update->cost_change) ? NULL : json_get_string(json, "probe"));
        for (Kind kind = KIND_WEAKENED; kind > KIND_REWORDED; kind--)
            json_get_strings(json, kind_names[kind], &update->flaws[kind]);
    }
}
