/* What an admin has accepted: a flaw or one part of it, a parameter, or older microcode. */
#pragma once

#include "audit/diff.h"

#define WAIVER_NOTICE_DAYS 30
#define WAIVER_NAME_INITRAMFS "initramfs"

typedef enum WaiverKind {
    WAIVER_FLAW,
    WAIVER_PARAMETER,
    WAIVER_MICROCODE, /* a falling revision, and what the next one covers */
    WAIVER_INITRAMFS, /* the finding that installed microcode is not loaded */
} WaiverKind;

typedef struct Waiver {
    WaiverKind kind;
    char name[200]; /* as `config` prints it */
    char flaw[64];
    char part[40]; /* empty for the whole flaw */
    Signature cpu;
    int64_t until_s; /* the start of its last day; 0 for no end */
    char *reason;
    char *place; /* file and line */
} Waiver;

typedef LIST(Waiver) Waivers;

void waiver_clear(Waiver *waiver);

/* Sets the kind and the names from what stands in [waiver NAME]. `reported` has the kernel's files, which
 * may be newer than the flaw files. */
int waiver_set_name(Waiver *waiver, const char *typed, const Knowledge *knowledge, const Strings *reported,
                    Error *error);

bool waiver_is_for(const Waiver *waiver, const Cpu *cpu);
/* Negative once it has expired; INT64_MAX if it never does. */
int64_t waiver_days_left(const Waiver *waiver, int64_t now_s);
/* A sentence for each of this CPU's waivers that has expired or soon will. */
void waivers_expiry_notes(const Waivers *waivers, const Snapshot *snapshot, Strings *ret);

/* These count only the waivers in force for the snapshot's CPU and time. A part of NULL is the whole flaw.
 * A parameter of NULL is not waived. */
bool flaw_is_waived(const Waivers *waivers, const Snapshot *snapshot, const char *flaw, const char *part);
bool parameter_is_waived(const Waivers *waivers, const Snapshot *snapshot, const Parameter *parameter);
bool kind_is_waived(const Waivers *waivers, const Snapshot *snapshot, WaiverKind kind);
