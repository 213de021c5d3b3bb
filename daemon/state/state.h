/* What the service remembers. state_json.h gives it a form, and store.h puts that on disk. */
#pragma once

#include "output/entry.h"
#include "state/config.h"

#define ALERT_LIMIT 64
#define HISTORY_LIMIT 200
#define OWED_LIMIT 64
#define DELIVERY_LIMIT 32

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

/* One event on its way to the hooks. */
typedef struct Delivery {
    char key[40]; /* event and id */
    char *input;
    Strings done; /* the hooks that have taken it */
} Delivery;

/* Digests of what was last logged, so that each thing is said once. */
typedef enum Mark {
    MARK_STATUS,
    MARK_POLICY,
    MARK_COST,
    MARK_STEP,
    MARK_NEXT_BOOT,
    MARK_COUNT,
} Mark;

typedef struct State {
    bool has_snapshot;
    Assessment assessment;
    Strings known_parameters; /* the names that were looked for in its command line; none in 1.0.0's state */
    int64_t sequence;         /* of ids */
    Alerts alerts;
    LIST(Entry) owed; /* accepted, but not yet in the journal */
    LIST(Delivery) deliveries;
    LIST(HistoryItem) history;
    uint64_t marks[MARK_COUNT];
    int64_t status_logged_s;
    Rounds rounds;
    CostChange cost_change;
    bool has_boot_entry; /* read during the snapshot's boot; otherwise it is empty, or the last boot's */
    BootEntry boot_entry;

    bool dirty; /* differs from what is on disk */
} State;

void delivery_clear(Delivery *delivery);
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
