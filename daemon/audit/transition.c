#include "audit/transition.h"

const char *const kind_names[KIND_COUNT] = {
    [KIND_REWORDED] = "reworded", [KIND_METHOD] = "method",     [KIND_STRENGTHENED] = "strengthened",
    [KIND_EXPOSED] = "exposed",   [KIND_WEAKENED] = "weakened",
};

const char *const severity_names[SEVERITY_COUNT] = {
    [SEVERITY_NONE] = "none",
    [SEVERITY_NOTICE] = "notice",
    [SEVERITY_WARNING] = "warning",
    [SEVERITY_CRITICAL] = "critical",
};

Severity kind_severity(Kind kind) {
    static const Severity severities[KIND_COUNT] = {
        [KIND_REWORDED] = SEVERITY_NONE,       [KIND_METHOD] = SEVERITY_NOTICE,
        [KIND_STRENGTHENED] = SEVERITY_NOTICE, [KIND_EXPOSED] = SEVERITY_WARNING,
        [KIND_WEAKENED] = SEVERITY_CRITICAL,
    };

    return severities[kind];
}

typedef struct Pair {
    const Status *before;
    const Status *after;
    const Circumstances *circumstances;
} Pair;

static bool is_gap(const Part *part) {
    return part->traits & TRAIT_GAP;
}

static bool protects(const Part *part) {
    return part->level > LEVEL_OFF && !(part->traits & (TRAIT_CREDIT | TRAIT_GAP));
}

static Kind by_level(const Part *before, const Part *after) {
    if (before->level != after->level)
        return after->level < before->level ? KIND_WEAKENED : KIND_STRENGTHENED;
    return before->level == LEVEL_OFF || streq(before->technique, after->technique) ? KIND_REWORDED
                                                                                    : KIND_METHOD;
}

static Kind compare_main(const Pair *pair) {
    const Part *before = &pair->before->parts[0], *after = &pair->after->parts[0];
    const bool newly_open = is_gap(after) && !is_gap(before);

    if (after->level == LEVEL_HIDDEN)
        return KIND_REWORDED;
    if (before->level == LEVEL_HIDDEN)
        return is_gap(after) ? KIND_EXPOSED : KIND_REWORDED;
    if (is_gap(before) && is_gap(after) && pair->before->no_microcode && pair->after->no_microcode)
        return KIND_REWORDED;

    const bool unnamed = (before->traits | after->traits) & TRAIT_UNNAMED && before->level == after->level;
    const bool comparable = before->level == after->level || before->traits & after->traits & TRAIT_FOREIGN;
    const bool same_technique = before->technique[0] && streq(before->technique, after->technique) &&
                                comparable && pair->before->no_microcode == pair->after->no_microcode;
    if (unnamed || same_technique)
        return newly_open ? KIND_EXPOSED : KIND_REWORDED;
    if (is_gap(before) != is_gap(after))
        return newly_open ? KIND_WEAKENED : KIND_STRENGTHENED;
    return by_level(before, after);
}

/* The eBPF line came in 2022, before the PBRSB and BHI fields. A kernel with either could have shown it. */
static bool ebpf_is_first_reported(const Pair *pair) {
    return pair->circumstances->kernel_changed && !status_part(pair->before, "BHI") &&
           !status_part(pair->before, "PBRSB-eIBRS");
}

static Kind compare_new_part(const Pair *pair, const Part *part) {
    if (part->traits & TRAIT_HAZARD) {
        if (pair->before->parts[0].level == LEVEL_OFF)
            return KIND_REWORDED;
        return streq(part->name, "eBPF") && ebpf_is_first_reported(pair) ? KIND_EXPOSED : KIND_WEAKENED;
    }
    if (pair->before->hides_parts)
        return KIND_REWORDED;
    /* Loading KVM shows what was always so. Only a flush that is switched off is news. */
    if (part->traits & TRAIT_KVM)
        return is_gap(part) && !streq(part->name, "SMT") ? KIND_EXPOSED : KIND_REWORDED;
    if (part->traits & TRAIT_MINOR)
        return KIND_METHOD;
    if (is_gap(part))
        return KIND_EXPOSED;
    return protects(part) ? KIND_STRENGTHENED : KIND_REWORDED;
}

static Kind compare_lost_part(const Pair *pair, const Part *part) {
    if (part->traits & TRAIT_HAZARD)
        return KIND_STRENGTHENED;
    if (pair->after->hides_parts || part->traits & TRAIT_KVM)
        return KIND_REWORDED;
    if (part->traits & TRAIT_MINOR)
        return KIND_METHOD;
    return protects(part) ? KIND_WEAKENED : KIND_REWORDED;
}

static Kind compare_part(const Pair *pair, const Part *before, const Part *after) {
    if ((before && before->level == LEVEL_HIDDEN) || (after && after->level == LEVEL_HIDDEN))
        return KIND_REWORDED;
    if (!before)
        return compare_new_part(pair, after);
    if (!after)
        return compare_lost_part(pair, before);
    if (after->level == LEVEL_UNAFFECTED)
        return is_gap(before) ? KIND_STRENGTHENED : KIND_REWORDED;
    if (before->level == LEVEL_UNAFFECTED)
        return compare_new_part(pair, after);
    return by_level(before, after);
}

static bool uses_ibrs(const Status *status) {
    return strstr(status->parts[0].technique, "IBRS") != NULL;
}

/* The field says "disabled", or is left out, both when STIBP is off and when nothing needs it. */
static Kind compare_stibp(const Pair *pair, const Part *before, const Part *after) {
    const Tristate smt_before = pair->circumstances->smt_before, smt_after = pair->circumstances->smt_after;
    const bool technique_changed = !streq(pair->before->parts[0].technique, pair->after->parts[0].technique);

    if (before && after && before->level == after->level)
        return KIND_REWORDED;
    if ((!before && pair->before->hides_parts) || (!after && pair->after->hides_parts))
        return KIND_REWORDED;
    if (technique_changed && ((!before && uses_ibrs(pair->before)) || (!after && uses_ibrs(pair->after))))
        return KIND_REWORDED;
    if (smt_after == TRISTATE_NO)
        return smt_before == TRISTATE_YES ? KIND_STRENGTHENED : KIND_REWORDED;
    if (smt_before == TRISTATE_NO && smt_after == TRISTATE_YES)
        return KIND_WEAKENED;
    if (smt_after == TRISTATE_UNKNOWN && !after && before->level == LEVEL_NARROW)
        return KIND_REWORDED;
    return compare_part(pair, before, after);
}

static Kind compare_named(const Pair *pair, const char *name) {
    const Part *before = status_part(pair->before, name), *after = status_part(pair->after, name);

    if (streq(name, PART_MAIN))
        return compare_main(pair);
    if (!before && !after)
        return KIND_REWORDED;
    return streq(name, "STIBP") ? compare_stibp(pair, before, after) : compare_part(pair, before, after);
}

static Kind compare_all_parts(const Pair *pair, Strings *parts) {
    const Status *const sides[] = {pair->before, pair->after};
    Kind highest = KIND_REWORDED;

    FOREACH_ROW (side, sides)
        for (size_t i = 0; i < (*side)->part_count; i++) {
            const char *name = (*side)->parts[i].name;
            const Kind kind = compare_named(pair, name);
            if (kind > highest) {
                highest = kind;
                strings_clear(parts);
            }
            if (kind == highest && kind != KIND_REWORDED)
                strings_add_once(parts, name);
        }
    return highest;
}

static bool has_parts(const Status *status) {
    return status && status->verdict != VERDICT_NOT_AFFECTED && status->verdict != VERDICT_UNKNOWN;
}

/* For pairs of which at least one side has no parts to compare. */
static Kind compare_verdicts(const Status *before, const Status *after) {
    if (!after)
        return has_parts(before) ? KIND_WEAKENED : KIND_REWORDED;
    if (after->verdict == VERDICT_NOT_AFFECTED)
        return has_parts(before) && before->verdict != VERDICT_MITIGATED ? KIND_STRENGTHENED : KIND_REWORDED;
    if (after->verdict != VERDICT_UNKNOWN) {
        if (after->parts[0].level == LEVEL_HIDDEN)
            return KIND_REWORDED;
        return after->verdict == VERDICT_MITIGATED ? KIND_STRENGTHENED : KIND_EXPOSED;
    }
    if (before && before->verdict == VERDICT_UNKNOWN)
        return KIND_REWORDED;
    /* A line that we cannot read proves no loss, but it is never passed over. */
    if (!after->understood || !has_parts(before))
        return KIND_EXPOSED;
    return before->verdict == VERDICT_VULNERABLE ? KIND_REWORDED : KIND_WEAKENED;
}

Kind transition_kind(const Status *before, const Status *after, const Circumstances *circumstances,
                     Strings *parts) {
    AUTO_STRINGS Strings unwanted = {0};

    if (!has_parts(before) || !has_parts(after))
        return compare_verdicts(before, after);
    return compare_all_parts(&(Pair){before, after, circumstances}, parts ? parts : &unwanted);
}
