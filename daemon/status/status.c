#include "status/status.h"

Status status_copy(const Status *status) {
    Status copy = *status;

    copy.parts.items = NULL;
    copy.parts.count = 0;
    FOREACH (part, &status->parts)
        *LIST_ADD(&copy.parts) = *part;
    return copy;
}

Part *status_part(const Status *status, const char *name) {
    FOREACH (part, &status->parts)
        if (strcasecmp(part->name, name) == 0)
            return part;
    return NULL;
}

Part *status_set_part(Status *status, const Part *part) {
    Part *place = status_part(status, part->name);

    if (!place && status->parts.count < PART_LIMIT)
        place = LIST_ADD(&status->parts);
    /* A line with more parts than the limit keeps its last gap, so that none goes unnoticed. */
    if (!place && part_is_gap(part))
        place = &status->parts.items[status->parts.count - 1];
    if (place)
        *place = *part;
    return place;
}

bool status_has_parts(const Status *status) {
    return status && status->verdict != VERDICT_NOT_AFFECTED && status->verdict != VERDICT_UNKNOWN;
}

void status_rejudge(Status *status) {
    status->verdict = VERDICT_MITIGATED;
    FOREACH (part, &status->parts)
        if (part->traits & (TRAIT_GAP | TRAIT_PARTIAL))
            status->verdict = VERDICT_PARTIAL;
    if (part_is_gap(status_main(status)))
        status->verdict = VERDICT_VULNERABLE;
}

void status_close_gaps(Status *status, const char *name) {
    FOREACH (part, &status->parts)
        if (streq(name, PART_MAIN) || streq(name, part->name))
            part->traits &= ~(unsigned)(TRAIT_GAP | TRAIT_PARTIAL);
    status_rejudge(status);
}
