/* The state folder: the state file, a spare copy of it, the lock and the heartbeat. */
#pragma once

#include "base/clock.h"
#include "state/state_json.h"

typedef struct Store {
    const char *folder;
    int lock_fd; /* -1 while we do not hold the lock */
    bool frozen; /* it holds state that we cannot read and must not overwrite */
} Store;

#define STORE_INIT(path) ((Store){.folder = (path), .lock_fd = -1})

void store_clear(Store *store);

/* Creates the folder if need be. Fails with -EBUSY if another process holds the lock. */
int store_lock(Store *store, Error *error);

/* Gives the best state there is, which may be an empty one. Trouble is described in the problems. The
 * holder of the lock also moves a damaged file aside. */
void store_load(Store *store, const Knowledge *knowledge, State *ret, Strings *problems);

/* Takes the lock if it is not yet held. */
int store_save(Store *store, State *state, Error *error);

/* Says that an audit has run. It is apart from the state so that a quiet day syncs nothing. */
int store_write_heartbeat(const Store *store, const char *boot_id, const Now *now, int64_t interval_s,
                          Error *error);

/* Whether a service has used this folder and has since missed three audits. Gives the time of its last. */
bool store_heartbeat_is_stale(const Store *store, const char *boot_id, const Now *now, int64_t *ret_last_s);
