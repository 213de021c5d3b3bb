#include "fleet/sources.h"

#include <sys/param.h>
#include <sys/stat.h>
#include <systemd/sd-journal.h>

#include "base/clock.h"
#include "base/events.h"
#include "base/file.h"

#define JOURNAL_MAGIC "LPKSHHRH"

static void list_files(Fleet *fleet, const char *path, unsigned depth, Strings *files) {
    AUTO_STRINGS Strings names = {0};
    Error error;

    if (!path_is_folder(path)) {
        strings_add(files, path);
        return;
    }
    if (depth == FLEET_LIMIT_DEPTH || files->count >= FLEET_LIMIT_FILES)
        error_describe(&error, "%s: past the limit of %d levels or %d files", path, FLEET_LIMIT_DEPTH,
                       FLEET_LIMIT_FILES);
    if (depth == FLEET_LIMIT_DEPTH || files->count >= FLEET_LIMIT_FILES ||
        folder_list(path, "", FLEET_LIMIT_FILES, &names, &error) < 0)
        strings_add(&fleet->skipped, error.text);
    FOREACH (name, &names) {
        AUTO_FREE char *child = path_join(path, *name);
        struct stat info;
        /* A link to a folder could lead in circles. */
        if (lstat(child, &info) < 0 || !S_ISLNK(info.st_mode) || !path_is_folder(child))
            list_files(fleet, child, depth + 1, files);
    }
}

static char *journal_field(sd_journal *journal, const char *name) {
    const void *data = NULL;
    size_t length = 0;

    if (sd_journal_get_data(journal, name, &data, &length) < 0 || length <= strlen(name))
        return NULL;
    return allocated(strndup((const char *)data + strlen(name) + 1, length - strlen(name) - 1));
}

typedef struct Source {
    const char *path;
    size_t number;
    int64_t modified_us;
    int64_t now_us;
} Source;

/* A report from the future would outrank every true one, and keep its host from ever being silent. */
static int64_t plausible_time_us(const Source *source, int64_t time_us) {
    return time_us > 0 && time_us < source->now_us + DAY_S * USEC_PER_S
               ? time_us
               : MIN(source->modified_us, source->now_us) - USEC_PER_S;
}

static int take_entry(Fleet *fleet, sd_journal *journal, const Source *source, Error *error) {
    AUTO_FREE char *key = journal_field(journal, "MITAUDIT_HOST");
    const FleetHost *known = key ? fleet_find_host(fleet, key) : NULL;
    uint64_t time_us = 0;

    /* A file is read from its end, so its order decides even if the host's clock went back. */
    int r = sd_journal_get_realtime_usec(journal, &time_us);
    if (r < 0 || (known && known->source == source->number))
        return r < 0 ? error_set(error, r, "damaged: %s", strerror(-r)) : 0;

    AUTO_FREE char *host_name = journal_field(journal, "_HOSTNAME");
    const Arrival arrival = {or_else(host_name, "(unnamed)"), plausible_time_us(source, (int64_t)time_us),
                             source->number};
    if (known && known->time_us >= arrival.time_us && streq(known->name, host_name))
        return 0;

    /* Any user can send an entry with our id, but none can choose its unit. */
    AUTO_FREE char *unit = journal_field(journal, "_SYSTEMD_UNIT");
    if (unit && !starts_with(unit, "mitaudit"))
        return 0;

    AUTO_FREE char *text = journal_field(journal, "MITAUDIT_JSON");
    AUTO_JSON Json *document = NULL;
    r = json_parse(or_empty(text), strlen(or_empty(text)), &document, error);
    if (r >= 0)
        r = fleet_add(fleet, document, &arrival, error);
    return r < 0 ? error_prefix(error, r, "a status entry is damaged") : 0;
}

/* One file at a time: opened together, each step would have to ask every file. */
static int read_journal(Fleet *fleet, const Source *source, Error *error) {
    const char *path = source->path;
    CLEANUP(sd_journal_closep) sd_journal *journal = NULL;
    AUTO_FREE char *match = string_format("MESSAGE_ID=%s", events[EVENT_STATUS].message_id);
    int damage = 0;

    int r = sd_journal_open_files(&journal, (const char *[]){path, NULL}, 0);
    if (r >= 0)
        r = sd_journal_set_data_threshold(journal, JSON_LIMIT_BYTES);
    if (r >= 0)
        r = sd_journal_add_match(journal, match, 0);
    if (r >= 0)
        r = sd_journal_seek_tail(journal);
    while (r >= 0 && (r = sd_journal_previous(journal)) > 0) {
        Error problem;
        if (take_entry(fleet, journal, source, &problem) < 0 && damage == 0)
            damage = error_set(error, EBADMSG, "%s: %s", path, problem.text);
    }
    /* libsystemd drops a file that turns out corrupt on the way, and then simply finds no more. */
    uint64_t bytes = 0;
    if (r >= 0 && (sd_journal_get_usage(journal, &bytes) < 0 || bytes == 0))
        r = -EBADMSG;
    return r < 0 ? error_set(error, r, "%s: not a readable journal file: %s", path, strerror(-r)) : damage;
}

static int read_status_file(Fleet *fleet, const Source *source, Error *error) {
    const char *path = source->path;
    AUTO_JSON Json *document = NULL;
    AUTO_FREE char *name = string_copy(path_name(path));

    int r = status_document_read(path, &document, error);
    if (r < 0)
        return r;
    /* Without a name inside, files called alike in different folders are still different hosts. */
    if (ends_with(name, ".json"))
        name[strlen(name) - strlen(".json")] = '\0';
    r = fleet_add(fleet, document,
                  &(Arrival){has_word("status mitaudit", name) ? path : name,
                             plausible_time_us(source, json_get_time(document, "time") * USEC_PER_S),
                             source->number},
                  error);
    return r < 0 ? error_prefix(error, r, path) : 0;
}

static int read_file(Fleet *fleet, const char *path, size_t number, Error *error) {
    struct stat info = {0};
    char magic[sizeof JOURNAL_MAGIC] = "";
    AUTO_CLOSE int fd = file_open(path, error);

    if (fd < 0)
        return fd;
    fstat(fd, &info);

    const Source source = {path, number, info.st_mtime * USEC_PER_S, clock_read_us(CLOCK_REALTIME)};
    const bool is_journal = read(fd, magic, sizeof magic - 1) > 0 && streq(magic, JOURNAL_MAGIC);
    if (is_journal || ends_with(path, ".journal") || ends_with(path, ".journal~"))
        return read_journal(fleet, &source, error);
    return read_status_file(fleet, &source, error);
}

int fleet_read(Fleet *fleet, const Strings *paths, Progress progress, Error *error) {
    AUTO_STRINGS Strings files = {0};

    FOREACH (path, paths) {
        if (access(*path, F_OK) < 0)
            return error_set_path(error, errno, *path);
        list_files(fleet, *path, 0, &files);
    }
    for (size_t i = 0; i < files.count; i++) {
        Error problem;
        if (read_file(fleet, files.items[i], i, &problem) < 0)
            strings_add(&fleet->skipped, problem.text);
        progress(i + 1, files.count);
    }
    fleet_settle(fleet);
    return 0;
}
