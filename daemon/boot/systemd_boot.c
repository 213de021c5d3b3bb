#include "boot/systemd_boot.h"

#include <fnmatch.h>

#include "base/file.h"
#include "boot/bls.h"
#include "boot/image.h"

#define LOADER_GUID "4a67b082-0a4c-41cf-b6c7-440b29bb8c4f"
#define SECURE_BOOT_VARIABLE "SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"
#define ATTRIBUTE_BYTES 4

static int read_variable(const char *root, const char *file, Text *ret) {
    AUTO_FREE char *below = path_join(EFI_VARIABLES, file), *path = path_join(root, below);
    Error ignored;

    const int r = file_read(path, 4 * KIB, ret, &ignored);
    return r >= 0 && ret->length <= ATTRIBUTE_BYTES ? -ENODATA : r;
}

char *loader_variable(const char *root, const char *name) {
    AUTO_FREE char *file = string_format("%s-" LOADER_GUID, name);
    AUTO_TEXT Text bytes = {0}, text = {0};
    Error ignored;

    if (read_variable(root, file, &bytes) < 0)
        return NULL;
    text_add(&text, "\xff\xfe");
    for (size_t i = ATTRIBUTE_BYTES; i + 1 < bytes.length && (bytes.data[i] || bytes.data[i + 1]); i += 2)
        text_append(&text, bytes.data + i, 2);
    return text_decode(&text, &ignored) < 0 || text.length == 0 ? NULL : text_take(&text);
}

/* A mount that we may not enter counts: reading it will then say why we cannot tell. */
static char *find_on_mounts(const char *root, const char *name) {
    FOREACH_ROW (mount, boot_mounts) {
        AUTO_FREE char *below = path_join(*mount, name);
        if (path_exists(root, below) || errno == EACCES)
            return path_join(root, below);
    }
    return NULL;
}

static bool exists_on_mounts(const char *root, const char *name) {
    AUTO_FREE char *path = find_on_mounts(root, name);

    return path && access(path, F_OK) == 0;
}

bool systemd_boot_is_installed(const char *root) {
    return exists_on_mounts(root, "loader/loader.conf") || exists_on_mounts(root, "EFI/systemd");
}

bool systemd_boot_has_files(const char *root) {
    AUTO_FREE char *entries = find_on_mounts(root, "loader/entries");

    return entries || exists_on_mounts(root, "EFI/Linux");
}

static char *os_release_value(const char *text, const char *keys) {
    AUTO_FREE char *wanted = string_copy(keys);

    FOREACH_WORD (key, wanted, " ") {
        AUTO_FREE char *lines = string_copy(text), *prefix = string_format("%s=", key);
        FOREACH_WORD (line, lines, "\r\n") {
            const char *value = starts_with(line, prefix);
            if (value)
                return string_format("%.*s", (int)strcspn(value + strspn(value, "\"'"), "\"'"),
                                     value + strspn(value, "\"'"));
        }
    }
    return NULL;
}

static int read_images(const char *folder, BlsEntries *entries, Error *error) {
    AUTO_STRINGS Strings names = {0};

    int r = folder_list(folder, "", BOOT_ENTRY_LIMIT, &names, error);
    if (r < 0)
        return r == -ENOENT ? 0 : r;
    FOREACH (name, &names) {
        AUTO_FREE char *path = path_join(folder, *name), *os_release = NULL;
        if (fnmatch("*.efi", *name, FNM_CASEFOLD) != 0)
            continue;
        r = image_file_section(path, ".osrel", &os_release, error);
        if (r < 0)
            return r;

        BlsEntry *entry = bls_add(entries, *name);
        entry->title = os_release_value(or_empty(os_release), "PRETTY_NAME NAME");
        entry->sort_key = os_release_value(or_empty(os_release), "IMAGE_ID ID");
        entry->version = os_release_value(or_empty(os_release), "IMAGE_VERSION VERSION VERSION_ID BUILD_ID");
        entry->path = TAKE(path);
    }
    return 0;
}

static int compare_entries(const void *left, const void *right) {
    const BlsEntry *a = left, *b = right;
    const int orders[] = {
        a->out_of_tries - b->out_of_tries,
        !a->sort_key - !b->sort_key,
        a->sort_key ? strcmp(a->sort_key, or_empty(b->sort_key)) : 0,
        a->sort_key ? strcmp(or_empty(a->machine_id), or_empty(b->machine_id)) : 0,
        a->sort_key ? version_compare(b->version, a->version) : 0,
    };

    FOREACH_ROW (order, orders)
        if (*order != 0)
            return *order;
    return version_compare(b->id, a->id);
}

static int read_entries(const char *root, BlsEntries *entries, Error *error) {
    /* Beside an EFI partition of its own, a /boot with GRUB's folder is not one that this loader reads. */
    const bool boot_is_grubs =
        (path_exists(root, "boot/grub") || path_exists(root, "boot/grub2")) &&
        (path_exists(root, "efi/loader/entries") || path_exists(root, "boot/efi/loader/entries"));

    FOREACH_ROW (mount, boot_mounts) {
        if (boot_is_grubs && streq(*mount, "boot"))
            continue;
        AUTO_FREE char *base = path_join(root, *mount), *files = path_join(base, "loader/entries"),
                       *images = path_join(base, "EFI/Linux");
        int r = bls_read_folder(files, entries, error);
        if (r >= 0)
            r = read_images(images, entries, error);
        if (r < 0)
            return r;
    }
    LIST_SORT(entries, compare_entries);
    return entries->count > 0 ? 0 : error_set(error, ENODATA, "systemd-boot has no entries");
}

static void take_default(void *userdata, const char *key, const char *value) {
    if (streq(key, "default"))
        string_replace(userdata, string_copy(value));
}

/* The patterns that systemd-boot tries, in its order. */
static int read_wishes(const char *root, Strings *wishes, Error *error) {
    AUTO_FREE char *config = find_on_mounts(root, "loader/loader.conf"), *configured = NULL;
    AUTO_TEXT Text text = {0};

    if (config) {
        const int r = file_read_text(config, 64 * KIB, &text, error);
        if (r < 0)
            return r;
        bls_each_line(text.data, take_default, &configured);
    }
    strings_add_owned(wishes, loader_variable(root, "LoaderEntryOneShot"));
    strings_add_owned(wishes, loader_variable(root, "LoaderEntryDefault"));
    strings_add(wishes, configured);
    FOREACH (wish, wishes) {
        if (!streq(*wish, "@saved"))
            continue;
        string_replace(wish, loader_variable(root, "LoaderEntryLastBooted"));
        if (!*wish && !path_exists(root, EFI_VARIABLES))
            return error_set(error, ENODATA, "the default is @saved, and the EFI variables cannot be read");
    }
    return 0;
}

static const BlsEntry *find_entry(const BlsEntries *entries, const char *pattern) {
    FOREACH (entry, entries) {
        AUTO_FREE char *stem = string_format("%.*s", (int)(strrchr(entry->id, '.') - entry->id), entry->id);
        if (fnmatch(pattern, entry->id, FNM_CASEFOLD) == 0 || fnmatch(pattern, stem, FNM_CASEFOLD) == 0)
            return entry;
    }
    return NULL;
}

static int append_addons(const char *folder, Text *cmdline, Error *error) {
    AUTO_STRINGS Strings names = {0};

    int r = folder ? folder_list(folder, ".addon.efi", BOOT_ENTRY_LIMIT, &names, error) : 0;
    FOREACH (name, &names) {
        AUTO_FREE char *path = path_join(folder, *name), *more = NULL;
        r = image_file_section(path, ".cmdline", &more, error);
        if (r < 0)
            return r;
        text_add(cmdline, " %s", or_empty(more));
    }
    return r == -ENOENT ? 0 : r;
}

/* The loader's options replace a unified image's own line only while Secure Boot is off. */
static int unified_cmdline(const char *root, const char *image, const char *options, char **ret,
                           Error *error) {
    AUTO_FREE char *own = NULL, *profile = NULL, *beside = string_format("%s.extra.d", image),
                   *global = find_on_mounts(root, "loader/addons");
    AUTO_TEXT Text secure_boot = {0}, cmdline = {0};

    int r = image_file_section(image, ".cmdline", &own, error);
    if (r < 0)
        return r;
    if (image_file_section(image, ".profile", &profile, error) > 0)
        return error_set(error, ENODATA, "%s has several profiles", image);
    if (own && options && read_variable(root, SECURE_BOOT_VARIABLE, &secure_boot) < 0)
        return error_set(error, ENODATA,
                         "whether the entry's options replace those in %s depends on Secure Boot, whose "
                         "state cannot be read",
                         image);

    const bool locked = secure_boot.length > ATTRIBUTE_BYTES && secure_boot.data[ATTRIBUTE_BYTES];
    text_add(&cmdline, "%s", options && !locked ? options : or_empty(own));
    r = append_addons(global, &cmdline, error);
    if (r >= 0)
        r = append_addons(beside, &cmdline, error);
    if (r >= 0)
        *ret = text_take(&cmdline);
    return r < 0 ? r : 0;
}

static int describe(const char *root, const BlsEntry *entry, Choice *ret, Error *error) {
    AUTO_FREE char *image = entry->path ? string_copy(entry->path) : boot_path_find(root, entry->image),
                   *unused = NULL;
    const bool is_unified =
        (entry->path && entry->title) || (image && image_file_section(image, ".cmdline", &unused, error) > 0);

    ret->title = string_copy(or_else(entry->title, entry->id));
    ret->image = string_copy(entry->image);
    ret->release = entry->path ? image_release(entry->path) : string_copy(entry->version);
    if (is_unified)
        return unified_cmdline(root, image, entry->options, &ret->cmdline, error);
    if (!entry->starts_linux)
        return error_set(error, ENODATA, "the entry '%s' starts an EFI program that is no known kernel image",
                         ret->title);
    if (strchr(or_empty(entry->options), '$'))
        return error_set(error, ENODATA, "the entry '%s' holds GRUB variables, but no grub.cfg was found",
                         ret->title);
    ret->cmdline = string_copy(entry->options);
    return 0;
}

int systemd_boot_choose(const char *root, Choice *ret, Error *error) {
    CLEANUP(bls_entries_clear) BlsEntries entries = {0};
    AUTO_STRINGS Strings wishes = {0};

    int r = read_entries(root, &entries, error);
    if (r >= 0)
        r = read_wishes(root, &wishes, error);
    if (r < 0)
        return r;
    FOREACH (wish, &wishes) {
        if (starts_with(*wish, "auto-"))
            return error_set(error, ENODATA, "the next entry is '%s', which is not this system", *wish);

        const BlsEntry *entry = *wish ? find_entry(&entries, *wish) : NULL;
        if (entry)
            return describe(root, entry, ret, error);
    }
    return describe(root, entries.items, ret, error);
}
