#include "state/store.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/file.h"

/* Both always get the same content, so falling back on the spare loses nothing. */
static const char *const copies[] = {"state.json", "state.json.spare"};

#define HEARTBEAT "heartbeat"
#define CHECKSUM_KEY "checksum"

void store_clear(Store *store) {
    close_descriptor(&store->lock_fd);
}

static int make_folders(const char *path) {
    if (path_is_folder(path))
        return 0;

    AUTO_FREE char *parent = path_parent(path);
    if (!streq(parent, path) && access(parent, F_OK) < 0 && errno == ENOENT)
        make_folders(parent);
    if (mkdir(path, 0755) < 0)
        return errno == EEXIST ? (path_is_folder(path) ? 0 : -ENOTDIR) : -errno;
    return chmod(path, 0755) < 0 ? -errno : 0;
}

int store_lock(Store *store, Error *error) {
    AUTO_FREE char *path = path_join(store->folder, "lock");
    struct stat folder;

    if (store->lock_fd >= 0)
        return 0;
    const int r = make_folders(store->folder);
    if (r < 0)
        return error_set_path(error, r, store->folder);

    /* Not readable by all, or any user could hold the lock. */
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd >= 0 && geteuid() == 0 &&
        (stat(store->folder, &folder) < 0 || fchown(fd, folder.st_uid, folder.st_gid) < 0))
        return error_set_path(error, errno, path);
    if (fd < 0 && errno == EEXIST)
        fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return error_set_path(error, errno, path);
    if (flock(fd, LOCK_EX | LOCK_NB) < 0)
        return errno == EWOULDBLOCK
                   ? error_set(error, EBUSY, "%s: locked by another mitaudit that is already running",
                               store->folder)
                   : error_set_path(error, errno, path);
    store->lock_fd = take_descriptor(&fd);
    return 0;
}

/* One flipped letter can leave valid JSON that tells of another protection. */
static char *checksum_of(const State *state) {
    AUTO_TEXT Text lines = {0};

    FOREACH (vulnerability, &state->assessment.snapshot.vulnerabilities)
        text_add(&lines, "%s=%s|%s\n", vulnerability->name, or_empty(vulnerability->raw),
                 or_empty(vulnerability->last_known));
    text_add(&lines, "%s|%s|%s|%" PRId64, state->assessment.snapshot.host.machine_id,
             state->assessment.snapshot.cpu.name,
             signature_format(&state->assessment.snapshot.cpu.signature).text,
             state->assessment.snapshot.cpu.microcode);
    return string_format("%016" PRIx64, string_hash(lines.data));
}

static int load_copy(const Knowledge *knowledge, const char *path, State *ret, Error *error) {
    AUTO_JSON Json *json = NULL;
    AUTO_STATE State state = {0};

    int r = json_read_file(path, &json, error);
    if (r < 0)
        return r;
    r = state_from_json(knowledge, json, &state, error);
    if (r < 0)
        return error_prefix(error, r, path);

    AUTO_FREE char *checksum = checksum_of(&state);
    if (!streq(json_get_string(json, CHECKSUM_KEY), checksum))
        return error_set(error, EBADMSG, "%s: the snapshot does not match its checksum", path);
    *ret = TAKE(state);
    return 0;
}

static char *set_aside(Store *store, const char *path, const Error *cause) {
    AUTO_FREE char *aside = string_format("%s.damaged", path);

    if (store->lock_fd < 0)
        return string_format("damaged state: %s", cause->text);
    if (rename(path, aside) == 0)
        return string_format("damaged state: %s; kept as %s", cause->text, aside);
    store->frozen = true;
    return string_format("damaged state: %s; it cannot be moved aside (%s), so nothing will be saved",
                         cause->text, strerror(errno));
}

void store_load(Store *store, const Knowledge *knowledge, State *ret, Strings *problems) {
    AUTO_TEXT Text damage = {0};
    bool loaded = false;

    *ret = (State){0};
    for (size_t i = 0; i < ELEMENTS(copies) && !loaded; i++) {
        AUTO_FREE char *path = path_join(store->folder, copies[i]);
        Error error;

        const int r = load_copy(knowledge, path, ret, &error);
        if (r == -EPROTONOSUPPORT || r == -EACCES) {
            store->frozen = true;
            strings_add_owned(problems, string_format("%s; it is left as it is", error.text));
            return;
        }
        loaded = r >= 0;
        ret->dirty = loaded && i > 0;
        if (r < 0 && r != -ENOENT && r != -ENOTDIR) {
            AUTO_FREE char *problem = set_aside(store, path, &error);
            text_separate(&damage, "; ");
            text_add(&damage, "%s", problem);
        }
    }
    if (damage.length > 0)
        strings_add_owned(problems,
                          string_format("%s; %s", damage.data,
                                        loaded ? "the spare copy is used"
                                               : "no good copy is left, so earlier changes cannot be seen"));
}

int store_save(Store *store, State *state, Error *error) {
    if (store->frozen)
        return error_set(error, EPERM, "%s holds state that this mitaudit cannot read", store->folder);
    int r = store_lock(store, error);
    if (r < 0 || !state->has_snapshot)
        return r;

    AUTO_JSON Json *json = state_to_json(state);
    AUTO_FREE char *checksum = checksum_of(state);
    json_put_string(json, CHECKSUM_KEY, checksum);
    const char *text = json_compact(json);
    /* A state that cannot be read again must not replace one that can. */
    if (strlen(text) > JSON_LIMIT_BYTES)
        return error_set(error, EFBIG, "%s: the state has grown past the limit of %zu KiB", store->folder,
                         JSON_LIMIT_BYTES / KIB);
    FOREACH_ROW (name, copies) {
        AUTO_FREE char *path = path_join(store->folder, *name);
        r = file_replace(path, text, WRITE_SYNCED, error);
        if (r < 0)
            return r;
    }
    state->dirty = false;
    return 0;
}

int store_write_heartbeat(const Store *store, const char *boot_id, const Now *now, int64_t interval_s,
                          Error *error) {
    AUTO_FREE char *path = path_join(store->folder, HEARTBEAT);
    AUTO_JSON Json *json = json_new_document();

    json_put_time(json, "time", now->real_s);
    json_put_string(json, "boot_id", boot_id);
    json_put_integer(json, "awake_s", now->awake_s);
    json_put_integer(json, "interval_s", interval_s);
    return file_replace(path, json_compact(json), WRITE_VOLATILE, error);
}

/* Time awake is what counts: a suspend or a clock that is set says nothing about the service. */
bool store_heartbeat_is_stale(const Store *store, const char *boot_id, const Now *now, int64_t *ret_last_s) {
    AUTO_FREE char *path = path_join(store->folder, HEARTBEAT);
    AUTO_JSON Json *json = NULL;
    Error ignored;

    if (json_read_file(path, &json, &ignored) < 0 && !path_exists(store->folder, copies[0]))
        return false;

    const int64_t since_s =
        streq(json_get_string(json, "boot_id"), boot_id) ? json_get_integer(json, "awake_s", 0) : 0;
    *ret_last_s = json_get_time(json, "time");
    return now->awake_s - since_s > 3 * json_get_integer(json, "interval_s", 5 * MINUTE_S) + 1;
}
