/* What the service remembers, and its form as JSON. store.h puts it on disk. */
#pragma once

#include "output/entry.h"

/* Raise it only with a migration in state_from_json() and a fixture of the old format under tests/. */
#define STATE_FORMAT 1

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
    Snapshot snapshot;
    int64_t sequence; /* of ids */
    Alerts alerts;
    LIST(Entry) owed; /* accepted, but not yet in the journal */
    LIST(Delivery) deliveries;
    LIST(HistoryItem) history;
    uint64_t marks[MARK_COUNT];
    int64_t status_logged_s;
    Rounds rounds;
    CostChange cost_change;
    bool has_boot_entry; /* read during the snapshot's boot */
    BootEntry boot_entry;

    bool dirty; /* differs from what is on disk */
} State;

void history_item_to_json(const HistoryItem *item, Json *json);
void delivery_clear(Delivery *delivery);
void delivery_to_json(const Delivery *delivery, Json *json);
void state_clear(State *state);
#define AUTO_STATE CLEANUP(state_clear)

/* Both take the entry over; the second also keeps it in the history. */
void state_owe(State *state, Entry entry);
void state_record(State *state, Entry entry, int64_t time_s);

/* Returns whether the digest is new. */
bool state_mark(State *state, Mark which, uint64_t digest);

ShortText state_next_id(State *state, const Entry *entry);

Json *state_to_json(const State *state);

/* Fails with -EPROTONOSUPPORT for a newer release's state. */
int state_from_json(Json *json, State *ret, Error *error);
