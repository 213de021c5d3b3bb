#include "assess/seen.h"

Seen protection_seen_in(const Knowledge *knowledge, ProtectionId id, const AssessedFlaw *flaw) {
    const Status *status = &flaw->status;
    const Part *part = status_part(status, knowledge_protection(knowledge, id)->part);

    if (status->verdict == VERDICT_NOT_AFFECTED)
        return SEEN_UNAFFECTED;
    /* Older kernels and other architectures have no swapgs part, and the main one tells instead. */
    if (!part && id == PROTECTION_SPECTRE_V1)
        part = status_main(status);
    if (!part)
        return id == PROTECTION_BHI && !status->hides_parts && status->understood ? SEEN_ABSENT
                                                                                  : SEEN_NOTHING;
    if (part->level == LEVEL_UNAFFECTED)
        return SEEN_UNAFFECTED;
    if (part->level == LEVEL_HIDDEN || part->traits & TRAIT_FIXED)
        return SEEN_NOTHING;
    /* Safe RET is the only one of these that would run without the microcode. */
    if (part->level == LEVEL_OFF)
        return status->no_microcode && id != PROTECTION_SRSO ? SEEN_NOTHING : SEEN_OFF;
    const bool open_by_choice = part_is_gap(part) && !status->no_microcode && !status_part(status, PART_EBPF);
    return part->level == LEVEL_NARROW || open_by_choice ? SEEN_NARROW : SEEN_ON;
}

Seen protection_seen(const Assessment *assessment, ProtectionId id) {
    const Flaw *info = knowledge_protection(assessment->knowledge, id)->flaw;
    const AssessedFlaw *flaw = assessment_flaw_of(assessment, id);

    if (!info || !info->has_file || assessment->snapshot.vulnerabilities.count == 0)
        return SEEN_NOTHING;
    return flaw ? protection_seen_in(assessment->knowledge, id, flaw) : SEEN_ABSENT;
}
