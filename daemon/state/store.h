/* The state folder: the state file, a spare copy of it, the lock, the heartbeat, and the list of open alerts.
 */
#pragma once

#include "base/clock.h"
#include "state/state_json.h"

/* mitaudit.service sets this to a folder in memory. */
#define RUNTIME_FOLDER_VARIABLE "MITAUDIT_NOTICE_FOLDER"

typedef struct Store {
    const char *folder;
    const char *runtime_folder; /* takes what the other cannot, so that the verbs still see it; may be NULL */
    int lock_fd;                /* -1 while we do not hold the lock */
    bool frozen;                /* it holds state that we cannot read and must not overwrite */
    bool has_unsaved;           /* what was loaded came from the runtime folder */
    int64_t heartbeat_on_disk_s; /* the time in the last one that we wrote to `folder` */
} Store;

#define STORE_INIT(path, runtime) ((Store){.folder = (path), .runtime_folder = (runtime), .lock_fd = -1})

void store_clear(Store *store);

/* Creates the folder if need be. Fails with -EBUSY if another process holds the lock. */
int store_lock(Store *store, Error *error);

/* Gives the best state there is, which may be an empty one. Trouble is described in the problems. The
 * holder of the lock also moves a damaged file aside. */
void store_load(Store *store, const Knowledge *knowledge, State *ret, Strings *problems);

/* Takes the lock if it is not yet held. After a failure the state stays dirty. */
int store_save(Store *store, State *state, Error *error);

/* -EROFS or -ENOSPC if the disk looks as if it would not take the state. */
int store_check_disk(const Store *store);

/* Says that an audit has run. It is apart from the state so that a quiet day syncs nothing. With a runtime
 * folder only every twelfth goes to the disk, which can then sleep. */
int store_write_heartbeat(Store *store, const char *boot_id, const Now *now, int64_t interval_s,
                          Error *error);

/* Whether a service has used this folder and has since missed three audits. Gives the time of its last. */
bool store_heartbeat_is_stale(const Store *store, const char *boot_id, const Now *now, int64_t *ret_last_s);
