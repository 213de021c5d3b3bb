#include "state/learning.h"

#include "assess/assess.h"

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

/* For the same machine. Within a boot, an Arm machine keeps its signature whichever cores are online. */
static void identity_keep_cpu(const Snapshot *saved, Snapshot *now) {
    if (both_are_arm(saved, now) && saved->host.boot_id[0] && streq(saved->host.boot_id, now->host.boot_id))
        now->cpu.signature = saved->cpu.signature;
}

void learning_keep_alerts(State *state, const Strings *rejudged) {
    FOREACH (alert, &state->alerts) {
        if (alert->severity == SEVERITY_CRITICAL) {
            alert_hold_if_restored(alert, &state->assessment);
            continue;
        }
        FOREACH (item, &alert->items)
            if (strings_contain(rejudged, item->name))
                alert_hold_item(item, &state->assessment);
    }
}

static void move_rounds(Rounds *rounds, const Setup *from, const Setup *to) {
    RoundList *const lists[] = {&rounds->conclusive, &rounds->replays_only};

    FOREACH_ROW (list, lists)
        FOREACH (round, *list)
            if (setup_equal(&round->setup, from))
                round->setup = *to;
}

void learning_keep_rounds(State *state, const MechanismSet *mechanisms_then) {
    const Setup now = setup_of(&state->assessment);
    Setup then = now;

    if (mechanisms_then) {
        then.mechanisms = *mechanisms_then;
    } else if (!rounds_latest(&state->rounds, &now)) {
        /* With this kernel and these parameters, only SMT could have differed in the latest round. */
        FOREACH (round, &state->rounds.conclusive)
            if (round->setup.hash == now.hash &&
                !((round->setup.mechanisms ^ now.mechanisms) & MECHANISM_BIT(MECHANISM_SMT_OFF)))
                then.mechanisms = round->setup.mechanisms;
    }
    move_rounds(&state->rounds, &then, &now);
}

static bool is_newly_known(const State *state, const Snapshot *fresh, const Parameter *parameter) {
    const Snapshot *stored = &state->assessment.snapshot;
    const ParameterInfo *info = parameter_meant(state->assessment.knowledge, parameter);

    if (parameters_contain(&stored->parameters, parameter))
        return false;
    if (state->known_parameters.count > 0)
        return info && !strings_contain(&state->known_parameters, info->heading.name);
    /* Without that list it is certain only within one boot, in which the command line cannot change. */
    return stored->host.boot_id[0] && streq(stored->host.boot_id, fresh->host.boot_id) &&
           snapshot_same_lines(stored, fresh);
}

/* Before a fresh snapshot is compared with the state's: gives that one the parameters which it would have
 * had, if today's flaw files had been there when it was read. */
static void learning_align_parameters(State *state, const Snapshot *fresh) {
    const Knowledge *knowledge = state->assessment.knowledge;
    Parameters *stored = &state->assessment.snapshot.parameters;
    CLEANUP(parameters_clear) Parameters aligned = {0};

    FOREACH (parameter, stored)
        if (parameter_meant(knowledge, parameter))
            *LIST_ADD(&aligned) = *parameter;
    for (size_t i = 0; i < fresh->parameters.count; i++) {
        if (!is_newly_known(state, fresh, &fresh->parameters.items[i]))
            continue;
        /* In the place that it has now, since the order of parameters counts. */
        const size_t place = i < aligned.count ? i : aligned.count;
        (void)LIST_ADD(&aligned);
        memmove(&aligned.items[place + 1], &aligned.items[place],
                (aligned.count - 1 - place) * sizeof(Parameter));
        aligned.items[place] = fresh->parameters.items[i];
    }
    if (parameters_equal(stored, &aligned))
        return;

    const Setup then = setup_of(&state->assessment);
    parameters_clear(stored);
    *stored = TAKE(aligned);
    state_reassess(state, knowledge);
    const Setup now = setup_of(&state->assessment);
    move_rounds(&state->rounds, &then, &now);
    state->run.dirty = true;
}

void learning_note_known_parameters(State *state) {
    const Knowledge *knowledge = state->assessment.knowledge;

    strings_clear(&state->known_parameters);
    FOREACH (info, &knowledge->parameters)
        strings_add(&state->known_parameters, (*info)->heading.name);
}

void state_relearn(State *state, const Knowledge *knowledge) {
    const MechanismSet mechanisms_then = setup_of(&state->assessment).mechanisms;
    AUTO_ASSESSMENT Assessment then = TAKE(state->assessment);
    AUTO_STRINGS Strings rejudged = {0};

    state->assessment.snapshot = TAKE(then.snapshot);
    state_reassess(state, knowledge);
    FOREACH_REPORTED (flaw, &state->assessment)
        if (flaw->verdict != assessment_flaw(&then, flaw->name)->verdict)
            strings_add(&rejudged, flaw->name);
    learning_keep_alerts(state, &rejudged);
    learning_keep_rounds(state, &mechanisms_then);
    state->run.boot_entry_is_as_saved = state->has_boot_entry;
}

bool snapshot_is_new_boot(const Snapshot *before, const Snapshot *now) {
    return !streq(before->host.boot_id, now->host.boot_id) || !snapshot_same_kernel(before, now);
}

Identity state_take_snapshot(State *state, const Knowledge *knowledge, Snapshot *snapshot,
                             Assessment *ret_before) {
    const Snapshot *stored = &state->assessment.snapshot;
    const Identity identity = state->has_snapshot ? identity_compare(stored, snapshot) : IDENTITY_SAME;
    const bool compares = state->has_snapshot && identity == IDENTITY_SAME;

    if (compares) {
        identity_keep_cpu(stored, snapshot);
        learning_align_parameters(state, snapshot);
    }
    state->has_boot_entry &= compares && !snapshot_is_new_boot(stored, snapshot);
    *ret_before = TAKE(state->assessment);
    state->assessment = assess(knowledge, snapshot, compares ? ret_before : NULL);
    state->has_snapshot = true;
    return identity;
}
