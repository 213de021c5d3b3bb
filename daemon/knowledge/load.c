#include "knowledge/load.h"

#include <sys/stat.h>

#include "base/file.h"
#include "base/ini.h"
#include "knowledge/flaw_file.h"

typedef LIST(Flaw *) Files;

void knowledge_release(Knowledge **knowledge) {
    if (!*knowledge)
        return;
    knowledge_unlink(*knowledge);
    FOREACH (flaw, &(*knowledge)->flaws)
        flaw_free(*flaw);
    LIST_CLEAR(&(*knowledge)->flaws);
    flaw_free((*knowledge)->common);
    free(*knowledge);
    *knowledge = NULL;
}

/* Whoever writes a flaw file under another name means it to be read, unless the name says otherwise. */
static void name_misnamed_files(const char *folder, Strings *problems) {
    AUTO_STRINGS Strings names = {0};
    Error ignored;

    folder_list(folder, "", (size_t)16 * FLAW_FILE_LIMIT, &names, &ignored);
    FOREACH (name, &names) {
        AUTO_FREE char *path = path_join(folder, *name);
        AUTO_TEXT Text text = {0};
        if (name_is_like(*name, LEFTOVER_NAMES " *.conf README* *.md") ||
            (strstr(*name, ".conf.") && !ends_with(*name, ".txt")))
            continue;
        if (file_read_text(path, INI_LIMIT_BYTES, &text, &ignored) >= 0 && strcasestr(text.data, "[flaw]"))
            strings_add_owned(
                problems, string_format("%s: not read, since a flaw file's name must end in .conf", path));
    }
}

static Flaw *find_unchanged(const BuiltInFlaw *built_in, const char *path, time_t built_s) {
    struct stat info;

    for (; built_in && built_in->flaw; built_in++)
        if (streq(path_name(built_in->flaw->path), path_name(path)))
            return stat(path, &info) == 0 && info.st_size == built_in->file_size && info.st_mtime <= built_s
                       ? built_in->flaw
                       : NULL;
    return NULL;
}

static Files read_folder(const char *folder, const BuiltInFlaw *built_in, Strings *problems) {
    AUTO_STRINGS Strings names = {0};
    struct stat program = {0};
    Files files = {0};
    Error error;

    const int r = folder ? folder_list(folder, ".conf", FLAW_FILE_LIMIT, &names, &error) : 0;
    if (r < 0 && r != -ENOENT && r != -ENOTDIR)
        strings_add(problems, error.text);
    if (built_in && stat("/proc/self/exe", &program) < 0)
        built_in = NULL;
    FOREACH (name, &names) {
        AUTO_FREE char *path = path_join(folder, *name);
        AUTO_TEXT Text text = {0};
        Flaw *flaw = find_unchanged(built_in, path, program.st_mtime);
        if (!flaw && file_read_text(path, INI_LIMIT_BYTES, &text, &error) < 0)
            strings_add(problems, error.text);
        else if (!flaw)
            flaw = flaw_from_text(path, text.data, problems);
        if (flaw)
            *LIST_ADD(&files) = flaw;
    }
    return files;
}

static int compare_names(const void *a, const void *b) {
    return strcmp((*(Flaw *const *)a)->name, (*(Flaw *const *)b)->name);
}

/* Puts a file, or with NULL none, in the place of this name. Gives back the one that was there. */
static Flaw *exchange(Knowledge *knowledge, const char *name, Flaw *flaw) {
    Flaw *old = NULL;

    if (streq(name, FLAW_COMMON)) {
        old = knowledge->common;
        knowledge->common = flaw;
        return old;
    }
    for (size_t i = 0; !old && i < knowledge->flaws.count; i++)
        if (streq(knowledge->flaws.items[i]->name, name)) {
            old = knowledge->flaws.items[i];
            LIST_REMOVE(&knowledge->flaws, i);
        }
    if (flaw)
        *LIST_ADD(&knowledge->flaws) = flaw;
    return old;
}

static void link_leaving_out_culprits(Knowledge *knowledge, const RuleNames *rules, Strings *problems) {
    Flaw *culprit = NULL;
    Error error;

    while (knowledge_link(knowledge, rules, &culprit, &error) < 0) {
        strings_add(problems, error.text);
        flaw_free(exchange(knowledge, culprit->name, NULL));
    }
}

/* Tried one at a time, so that a site's file gets the blame even where a shipped file's name dangles. */
static int try_site_file(Knowledge *knowledge, const RuleNames *rules, Flaw *flaw, Error *error) {
    Flaw *replaced = exchange(knowledge, flaw->name, flaw), *culprit = NULL;

    const int r = knowledge_link(knowledge, rules, &culprit, error);
    if (r >= 0) {
        flaw_free(replaced);
        return 0;
    }
    exchange(knowledge, flaw->name, replaced);
    return culprit == flaw ? r : error_prefix(error, r, flaw->path);
}

static void add_site_files(Knowledge *knowledge, const RuleNames *rules, Files *files, Strings *problems) {
    AUTO_STRINGS Strings failures = {0};

    /* One may need another that sorts after it, so those that fail get a further try. */
    for (size_t left = SIZE_MAX; files->count > 0 && files->count < left;) {
        left = files->count;
        strings_clear(&failures);
        for (size_t i = 0; i < files->count;) {
            Error error;
            if (try_site_file(knowledge, rules, files->items[i], &error) >= 0) {
                LIST_REMOVE(files, i);
            } else {
                strings_add(&failures, error.text);
                i++;
            }
        }
    }
    FOREACH (failure, &failures)
        strings_add(problems, *failure);
    link_leaving_out_culprits(knowledge, rules, problems);
    FOREACH (flaw, files)
        flaw_free(*flaw);
}

Knowledge *knowledge_load(const char *shipped_folder, const BuiltInFlaw *built_in, const char *site_folder,
                          const RuleNames *rules, Strings *problems) {
    Knowledge *knowledge = allocated(calloc(1, sizeof *knowledge));
    Files shipped = read_folder(shipped_folder, built_in, problems),
          site = read_folder(site_folder, NULL, problems);

    if (site_folder)
        name_misnamed_files(site_folder, problems);
    FOREACH (flaw, &shipped)
        exchange(knowledge, (*flaw)->name, *flaw);
    link_leaving_out_culprits(knowledge, rules, problems);
    if (site.count > 0)
        add_site_files(knowledge, rules, &site, problems);
    LIST_CLEAR(&shipped);
    LIST_CLEAR(&site);

    LIST_SORT(&knowledge->flaws, compare_names);
    if (!knowledge->common)
        strings_add_owned(
            problems, string_format("%s: %s, so boot parameters, causes, remedies and costs are not known; "
                                    "reinstall mitaudit",
                                    shipped_folder,
                                    knowledge->flaws.count == 0 ? "no flaw file could be read"
                                                                : FLAW_COMMON ".conf could not be read"));
    return knowledge;
}
