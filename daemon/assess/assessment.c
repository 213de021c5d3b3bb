#include "assess/assessment.h"

const char *const effect_names[EFFECT_COUNT] = {
    [EFFECT_APPLIED] = "applied",
    [EFFECT_REDUNDANT] = "redundant",
    [EFFECT_OVERRIDDEN] = "overridden",
    [EFFECT_IGNORED] = "ignored",
};

void assessed_flaw_clear(AssessedFlaw *flaw) {
    status_clear(&flaw->status);
    LIST_CLEAR(&flaw->openings);
    free(TAKE(flaw->line));
    free(TAKE(flaw->basis));
}

void assessment_clear(Assessment *assessment) {
    FOREACH (flaw, &assessment->flaws)
        assessed_flaw_clear(flaw);
    LIST_CLEAR(&assessment->flaws);
    LIST_CLEAR(&assessment->effects);
    strings_clear(&assessment->doubts);
    snapshot_clear(&assessment->snapshot);
    *assessment = (Assessment){0};
}

AssessedFlaw *assessment_flaw(const Assessment *assessment, const char *name) {
    FOREACH (flaw, &assessment->flaws)
        if (streq(flaw->name, name))
            return flaw;
    return NULL;
}

AssessedFlaw *assessment_reported(const Assessment *assessment, const char *name) {
    AssessedFlaw *flaw = assessment_flaw(assessment, name);

    return flaw_is_reported(flaw) ? flaw : NULL;
}

Effect assessment_effect(const Assessment *assessment, const Parameter *parameter) {
    FOREACH (each, &assessment->effects)
        if (each->parameter == parameter)
            return each->effect;
    return EFFECT_IGNORED;
}

bool protection_shows_in(const Knowledge *knowledge, ProtectionId id, const Flaw *flaw) {
    return flaw ? knowledge_protection(knowledge, id)->flaw == flaw : id == PROTECTION_UNLISTED;
}

AssessedFlaw *assessment_flaw_of(const Assessment *assessment, ProtectionId id) {
    const Flaw *info = knowledge_protection(assessment->knowledge, id)->flaw;

    FOREACH_REPORTED (flaw, assessment)
        if (info && flaw->info == info)
            return flaw;
    return NULL;
}

Topic assessment_find(const Assessment *assessment, const char *query) {
    const AssessedFlaw *named = assessment_flaw(assessment, query);
    const FlawQuery found = named ? (FlawQuery){0} : knowledge_find(assessment->knowledge, query);

    return found.flaw ? (Topic){assessment_flaw(assessment, found.flaw->name), found.part} : (Topic){named};
}

static Standing unreported(Tristate affected) {
    return (Standing){false, affected == TRISTATE_NO ? VERDICT_NOT_AFFECTED : VERDICT_UNKNOWN, affected};
}

static Verdict verdict_of_part(const Part *part) {
    if (part->level == LEVEL_UNAFFECTED)
        return VERDICT_NOT_AFFECTED;
    if (part->level == LEVEL_HIDDEN)
        return VERDICT_UNKNOWN;
    return part_is_gap(part) || part->level == LEVEL_OFF ? VERDICT_VULNERABLE : VERDICT_MITIGATED;
}

Standing assessment_standing(const Assessment *assessment, const AssessedFlaw *flaw, const PartInfo *info) {
    const Part *part = info && flaw && flaw->readable ? status_part(&flaw->status, info->heading.name) : NULL;

    if (part)
        return (Standing){true, verdict_of_part(part)};
    if (info && cpu_is_among(&info->unaffected, &assessment->snapshot.cpu) == TRISTATE_YES)
        return unreported(TRISTATE_NO);
    if (flaw && flaw->origin == FLAW_DERIVED)
        return (Standing){true, flaw->verdict};
    if (!flaw_is_reported(flaw))
        return unreported(flaw ? flaw->affected : TRISTATE_UNKNOWN);
    /* A line that claims protection and says nothing of the part comes from a kernel that does not know it.
     */
    if (info && (flaw->verdict == VERDICT_MITIGATED || flaw->verdict == VERDICT_PARTIAL))
        return unreported(TRISTATE_UNKNOWN);
    return (Standing){true, flaw->verdict, flaw->affected};
}
