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

static bool protects(const Part *part) {
    return part->level > LEVEL_OFF && !(part->traits & (TRAIT_CREDIT | TRAIT_GAP));
}

static Kind by_level(const Part *before, const Part *after) {
    if (before->level != after->level)
        return after->level < before->level ? KIND_WEAKENED : KIND_STRENGTHENED;
    return before->level == LEVEL_OFF || streq(before->technique, after->technique) ? KIND_REWORDED
                                                                                    : KIND_METHOD;
}

/* Whether the same thing runs on both sides, whatever the kernel thinks of it. */
static bool runs_the_same(const Pair *pair, const Part *before, const Part *after) {
    /* A line that names no technique gives no reason to think that it has changed. */
    if ((before->traits | after->traits) & TRAIT_UNNAMED && before->level == after->level)
        return true;
    /* An unknown technique takes its level from the line's first word, so its levels prove nothing. */
    const bool levels_agree = before->level == after->level || before->traits & after->traits & TRAIT_FOREIGN;
    return before->technique[0] && streq(before->technique, after->technique) && levels_agree &&
           pair->before->no_microcode == pair->after->no_microcode;
}

static Kind compare_main(const Pair *pair) {
    const Part *before = status_main(pair->before), *after = status_main(pair->after);
    const bool was_open = part_is_gap(before), is_open = part_is_gap(after);

    /* KVM going idle hides the state, and KVM starting shows what was always so. */
    if (after->level == LEVEL_UNKNOWN)
        return KIND_REWORDED;
    if (before->level == LEVEL_UNKNOWN)
        return is_open ? KIND_EXPOSED : KIND_REWORDED;
    /* Kernels word missing microcode in several ways, with or without an attempt that does not work. */
    if (was_open && is_open && pair->before->no_microcode && pair->after->no_microcode)
        return KIND_REWORDED;
    /* A worse verdict on the same technique is news about it, and no loss. */
    if (runs_the_same(pair, before, after))
        return is_open && !was_open ? KIND_EXPOSED : KIND_REWORDED;
    if (was_open != is_open)
        return is_open ? KIND_WEAKENED : KIND_STRENGTHENED;
    return by_level(before, after);
}

/* The eBPF line came in 2022, before the PBRSB and BHI fields. A kernel with either could have shown it. */
static bool ebpf_is_first_reported(const Pair *pair) {
    return pair->circumstances->kernel_changed && !status_part(pair->before, PART_BHI) &&
           !status_part(pair->before, PART_PBRSB);
}

static Kind compare_new_part(const Pair *pair, const Part *part) {
    if (part->traits & TRAIT_HAZARD) {
        if (status_main(pair->before)->level == LEVEL_OFF)
            return KIND_REWORDED;
        return streq(part->name, PART_EBPF) && ebpf_is_first_reported(pair) ? KIND_EXPOSED : KIND_WEAKENED;
    }
    if (pair->before->hides_parts)
        return KIND_REWORDED;
    /* Loading KVM shows what was always so. Only a flush that is switched off is news. */
    if (part->traits & TRAIT_KVM)
        return part_is_gap(part) && !streq(part->name, PART_SMT) ? KIND_EXPOSED : KIND_REWORDED;
    if (part->traits & TRAIT_MINOR)
        return KIND_METHOD;
    if (part_is_gap(part))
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

/* On the same CPU, whatever ran for it has stopped. */
static Kind compare_now_unaffected(const Pair *pair, const Part *before, bool was_open) {
    if (was_open)
        return KIND_STRENGTHENED;
    return protects(before) && !pair->circumstances->cpu_changed ? KIND_METHOD : KIND_REWORDED;
}

static Kind compare_part(const Pair *pair, const Part *before, const Part *after) {
    if ((before && before->level == LEVEL_UNKNOWN) || (after && after->level == LEVEL_UNKNOWN))
        return KIND_REWORDED;
    if (!before)
        return compare_new_part(pair, after);
    if (!after)
        return compare_lost_part(pair, before);
    if (after->level == LEVEL_UNAFFECTED)
        return compare_now_unaffected(pair, before, part_is_gap(before));
    if (before->level == LEVEL_UNAFFECTED)
        return compare_new_part(pair, after);
    return by_level(before, after);
}

static bool uses_ibrs(const Status *status) {
    return status_main(status)->mechanisms & (MECHANISM_BIT(MECHANISM_IBRS) | MECHANISM_BIT(MECHANISM_EIBRS));
}

/* The field says "disabled", or is left out, both when STIBP is off and when nothing needs it. */
static Kind compare_stibp(const Pair *pair, const Part *before, const Part *after) {
    const Tristate smt_before = pair->circumstances->smt_before, smt_after = pair->circumstances->smt_after;
    const bool technique_changed =
        !streq(status_main(pair->before)->technique, status_main(pair->after)->technique);

    if (before && after && before->level == after->level)
        return KIND_REWORDED;
    if ((!before && pair->before->hides_parts) || (!after && pair->after->hides_parts))
        return KIND_REWORDED;
    /* IBRS covers sibling threads by itself, and the kernel then leaves the field out. */
    if (technique_changed && ((!before && uses_ibrs(pair->before)) || (!after && uses_ibrs(pair->after))))
        return KIND_REWORDED;
    if (smt_after == TRISTATE_NO)
        return smt_before == TRISTATE_YES ? KIND_STRENGTHENED : KIND_REWORDED;
    if (smt_before == TRISTATE_NO && smt_after == TRISTATE_YES)
        return KIND_WEAKENED;
    /* Conditional STIBP also vanishes when SMT goes off, which cannot be ruled out here. */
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
    return streq(name, PART_STIBP) ? compare_stibp(pair, before, after) : compare_part(pair, before, after);
}

static Kind compare_all_parts(const Pair *pair, Strings *parts) {
    const Status *const sides[] = {pair->before, pair->after};
    Kind highest = KIND_REWORDED;

    FOREACH_ROW (side, sides)
        for (size_t i = 0; i < (*side)->parts.count; i++) {
            const char *name = (*side)->parts.items[i].name;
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

/* For pairs of which at least one side has no parts to compare. */
static Kind compare_verdicts(const Pair *pair) {
    const Status *before = pair->before, *after = pair->after;

    if (!after)
        return status_has_parts(before) ? KIND_WEAKENED : KIND_REWORDED;
    if (after->verdict == VERDICT_NOT_AFFECTED)
        return status_has_parts(before)
                   ? compare_now_unaffected(pair, status_main(before), before->verdict != VERDICT_MITIGATED)
                   : KIND_REWORDED;
    if (after->verdict != VERDICT_UNKNOWN) {
        if (status_main(after)->level == LEVEL_UNKNOWN)
            return KIND_REWORDED;
        return after->verdict == VERDICT_MITIGATED ? KIND_STRENGTHENED : KIND_EXPOSED;
    }
    if (before && before->verdict == VERDICT_UNKNOWN)
        return KIND_REWORDED;
    /* A line that we cannot read proves no loss, but it is never passed over. */
    if (!after->understood || !before || !status_has_parts(before))
        return KIND_EXPOSED;
    return before->verdict == VERDICT_VULNERABLE ? KIND_REWORDED : KIND_WEAKENED;
}

Kind transition_kind(const Status *before, const Status *after, const Circumstances *circumstances,
                     Strings *parts) {
    const Pair pair = {before, after, circumstances};
    AUTO_STRINGS Strings unwanted = {0};

    if (!status_has_parts(before) || !status_has_parts(after))
        return compare_verdicts(&pair);
    return compare_all_parts(&pair, parts ? parts : &unwanted);
}
