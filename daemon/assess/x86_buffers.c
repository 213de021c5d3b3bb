/* Flaws that sample stale data from the CPU's buffers: MDS, TAA, MMIO, RFDS, SRBDS, GDS and TSA. */
#include "assess/x86_steps.h"

void decide_tsx(Boot *boot) {
    const Build on_by_default = built(boot, BUILD_TSX_ON);
    Decision *tsx = &boot->of[SUBJECT_TSX];

    *tsx = boot->requests->of[SUBJECT_TSX];
    if (!has(boot, FACT_TSX_CONTROL))
        *tsx = (Decision){has(boot, FACT_TSX) ? MODE_OFF : MODE_ON,
                          .lacks = "this CPU's TSX cannot be switched"};
    else if (tsx->mode == MODE_AUTO)
        *tsx = (Decision){on_by_default ? MODE_OFF : MODE_ON, .build = on_by_default};
}

static bool has_tsx(const Boot *boot) {
    return boot->of[SUBJECT_TSX].mode == MODE_OFF;
}

static const struct {
    Subject subject;
    Fact microcode;
} clearers[] = {
    {SUBJECT_MDS, FACT_MDS_MICROCODE},
    {SUBJECT_TAA, FACT_TAA_MICROCODE},
    {SUBJECT_MMIO, FACT_MMIO_MICROCODE},
    {SUBJECT_RFDS, FACT_RFDS_MICROCODE},
};

/* Whether this flaw's mitigation makes the kernel clear the buffers on every return to user space. */
static bool clears_for_all(const Boot *boot, Subject subject) {
    if (boot->of[subject].mode != MODE_ON)
        return false;
    if (subject == SUBJECT_MMIO)
        return is_affected(boot, SUBJECT_MDS) || (is_affected(boot, SUBJECT_TAA) && has_tsx(boot));
    return subject != SUBJECT_RFDS || has(boot, FACT_RFDS_MICROCODE);
}

/* Four flaws share one instruction, so one that is on covers the others, whatever their parameters say. */
void decide_clearing(Boot *boot) {
    const Subject *keeper = NULL;

    FOREACH_ROW (row, clearers) {
        Decision *decision = &boot->of[row->subject];
        if (!is_affected(boot, row->subject))
            *decision = (Decision){MODE_UNAFFECTED};
        else if (row->subject == SUBJECT_TAA && !has_tsx(boot))
            *decision = because(boot->of[SUBJECT_TSX], MODE_NO_TSX);
        else
            *decision = wanted(boot, row->subject, MODE_ON);
        if (!keeper && clears_for_all(boot, row->subject))
            keeper = &row->subject;
    }
    FOREACH_ROW (row, clearers) {
        Decision *decision = &boot->of[row->subject];
        if (decision->mode == MODE_OFF && keeper)
            *decision = (Decision){MODE_ON, .kept_by = *keeper};
        if (decision->mode != MODE_ON)
            continue;
        if (!has(boot, row->microcode))
            decision->mode = row->subject == SUBJECT_RFDS ? MODE_NO_MICROCODE : MODE_ON_WITHOUT_MICROCODE;
        if (row->subject != SUBJECT_RFDS &&
            !(row->subject == SUBJECT_MDS && has(boot, FACT_STORE_BUFFER_ONLY)))
            stop_smt_if_allowed(boot, row->subject);
    }
}

void decide_srbds(Boot *boot) {
    const Build off_by_build = built(boot, BUILD_SRBDS_OFF);
    const bool gives_up_early =
        boot->version >= TWO_ROUNDS_SINCE && !off_by_build && by_vectors(boot, VECTOR_ANY).mode == MODE_OFF;
    Decision *srbds = &boot->of[SUBJECT_SRBDS];

    *srbds = wanted(boot, SUBJECT_SRBDS, MODE_ON);
    if (!is_affected(boot, SUBJECT_SRBDS))
        *srbds = (Decision){MODE_UNAFFECTED};
    else if (gives_up_early)
        return;
    else if (has(boot, FACT_SRBDS_NEEDS_TSX) && !has_tsx(boot))
        *srbds = (Decision){MODE_NO_TSX, .lacks = "with TSX disabled there is nothing to switch"};
    else if (has(boot, FACT_GUEST))
        *srbds = because(*srbds, MODE_UP_TO_HOST);
    else if (!has(boot, FACT_SRBDS_MICROCODE))
        *srbds = because(*srbds, MODE_NO_MICROCODE);
}

void decide_gds(Boot *boot) {
    Decision *gds = &boot->of[SUBJECT_GDS];

    *gds = wanted(boot, SUBJECT_GDS, built(boot, BUILD_GDS_FORCED) ? MODE_FORCED : MODE_ON);
    if (!is_affected(boot, SUBJECT_GDS))
        *gds = (Decision){MODE_UNAFFECTED};
    else if (has(boot, FACT_GUEST))
        gds->mode = MODE_UP_TO_HOST;
    else if (!has(boot, FACT_GDS_MICROCODE))
        gds->mode = gds->mode == MODE_FORCED ? MODE_FORCED : MODE_NO_MICROCODE;
    else if (has(boot, FACT_GDS_LOCKED))
        *gds = (Decision){MODE_LOCKED, .lacks = "the firmware has locked the mitigation on"};
    else if (gds->mode == MODE_FORCED)
        gds->mode = MODE_ON;
}

void decide_tsa(Boot *boot) {
    const Decision users = by_vectors(boot, VECTOR_USER_KERNEL | VECTOR_USER_USER),
                   guests = by_vectors(boot, VECTOR_GUEST_HOST | VECTOR_GUEST_GUEST);
    Decision *tsa = &boot->of[SUBJECT_TSA];

    *tsa =
        is_affected(boot, SUBJECT_TSA) ? wanted(boot, SUBJECT_TSA, MODE_AUTO) : (Decision){MODE_UNAFFECTED};
    if (tsa->mode == MODE_AUTO)
        *tsa = users.mode == MODE_OFF    ? because(users, MODE_GUESTS_ONLY)
               : guests.mode == MODE_OFF ? because(guests, MODE_USER_ONLY)
                                         : (Decision){MODE_ON};
    if (tsa->mode != MODE_OFF && tsa->mode != MODE_UNAFFECTED && !has(boot, FACT_TSA_MICROCODE))
        tsa->mode = MODE_NO_MICROCODE;
}
