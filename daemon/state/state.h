/* What the service remembers. state_json.h gives it a form, and store.h puts that on disk. */
#pragma once

#include "output/entry.h"
#include "state/config.h"
#include "state/deliveries.h"

#define ALERT_LIMIT 64
#define HISTORY_LIMIT 200
#define OWED_LIMIT 64

typedef struct HistoryItem {
    int64_t time_s;
    char event[16];
    char id[20];
    char severity[12];
    char *kernel;
    char *message;
    char *user;
    char *reason;
} HistoryItem;

/* A finding that is not waived, as the last audit left it. */
typedef struct KnownFinding {
    char name[64];
    Severity severity;
    char event_id[20]; /* under which the policy hooks heard of it; empty if they did not */
    bool is_untold;    /* its event waits for the boot files, on which the remedy rests */
} KnownFinding;

/* Digests of what was last logged, so that each thing is said once. */
typedef enum Mark {
    MARK_STATUS,
    MARK_POLICY,
    MARK_COST,
    MARK_STEP,
    MARK_NEXT_BOOT,
    MARK_COUNT,
} Mark;

/* What lasts only as long as the process. */
typedef struct RunState {
    bool dirty;                    /* the rest differs from what is on disk */
    bool awaits_boot_files;        /* the helper has not answered since the start or a reload */
    bool is_first_reading_of_boot; /* no reading of the boot files has been announced since the reboot */
    bool boot_entry_is_as_saved;   /* and nothing has been announced since it was loaded */
    bool is_learning_boot_files;   /* release 1.0.0 did not judge them, so what they show is no news */
    bool has_hooks[AUDIENCE_COUNT];
    bool has_new_deliveries; /* that have not been tried yet */
} RunState;

/* All but `run` is saved. A new member needs a row in state.c. */
typedef struct State {
    bool has_snapshot;
    Assessment assessment;
    Strings known_parameters; /* the names that were looked for in its command line; none in 1.0.0's state */
    int64_t sequence;         /* of ids */
    Alerts alerts;
    Alerts approved_losses;   /* by a waiver that will expire */
    Alerts lapsed_losses;     /* the same after it has, each with the id of its alert while that is open */
    char boot_warning_id[20]; /* of the hooks' `next-boot` event, while that is open */
    GoodKernels good_kernels;
    LIST(KnownFinding) known_findings;
    uint64_t policy_digest; /* of the policy that found them; 0 in 1.0.0's state */
    LIST(Entry) owed;       /* accepted, but not yet in the journal */
    Deliveries deliveries;
    LIST(HistoryItem) history;
    uint64_t marks[MARK_COUNT];
    int64_t status_logged_s;
    Rounds rounds;
    Observed observed;
    CostChange cost_change;
    KernelUpdates kernel_updates;
    bool has_boot_entry; /* read during the snapshot's boot; otherwise it is empty, or the last boot's */
    BootEntry boot_entry;
    Json *unknown_keys;      /* that a later release has stored; usually NULL */
    Strings vanished_alerts; /* the ids of those that a hook may have open, and the state has lost */

    RunState run;
} State;

extern const Field history_item_fields[], state_fields[];

void state_clear(State *state);
#define AUTO_STATE CLEANUP(state_clear)

/* Both take the entry over; the second also keeps it in the history. */
void state_owe(State *state, Entry entry);
void state_record(State *state, Entry entry, int64_t time_s);

/* Returns whether the digest is new. */
bool state_mark(State *state, Mark which, uint64_t digest);

ShortText state_next_id(State *state, const Entry *entry);

/* The report points into all three. */
void state_report(const State *state, const Config *config, const Baselines *baselines, Report *ret);
/* Returns whether it differs from the last one. */
bool state_take_boot_entry(State *state, BootEntry *entry);

/* Judges the same snapshot anew. */
void state_reassess(State *state, const Knowledge *knowledge);

/* Each later release saves a digest of the policy, which is never 0. */
static inline bool state_is_from_release_1_0(const State *state) {
    return state->policy_digest == 0;
}

/* The mark is the digest of the warning, and 0 while there is none. */
static inline bool state_warns_of_next_boot(const State *state) {
    return state->marks[MARK_NEXT_BOOT] != 0;
}
