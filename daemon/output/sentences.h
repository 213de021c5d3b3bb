/* The sentences that the journal, the hooks and the terminal share. Each reads well alone. */
#pragma once

#include "audit/alert.h"
#include "boot/next_boot.h"

char *status_sentence(const Assessment *assessment, const Findings *findings);
char *change_sentence(const Diff *diff);
/* Completes "NAME is ...". */
char *change_description(const Change *change);
/* For what is left of an alert after a part of it was acknowledged. */
char *alert_sentence(const Alert *alert);
char *next_boot_sentence(const NextBoot *next);
char *policy_sentence(const Findings *findings, const Strings *expiry_notes);

/* Findings that say the same, as one. */
typedef struct FindingGroup {
    const Finding *first;
    Text names;
} FindingGroup;

typedef LIST(FindingGroup) FindingGroups;

void findings_group(const Findings *findings, FindingGroups *ret);
void finding_groups_clear(FindingGroups *groups);
