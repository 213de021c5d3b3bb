/* Finds what the boot loader will start next. Reading only; next_boot.h says what that would change. */
#pragma once

#include "machine/build_options.h"
#include "machine/cmdline.h"

#define BOOT_FILE_LIMIT_BYTES ((size_t)4 * 1024 * 1024)
#define BOOT_ENTRY_LIMIT 1024

/* What a loader's files say. Whoever cannot tell returns a negative errno with the reason. */
typedef struct Choice {
    char *title;
    char *image; /* as the loader's files name it */
    char *release;
    char *cmdline;
} Choice;

void choice_clear(Choice *choice);

/* It holds nothing of the command line but mitigation parameters, so it may leave a privileged reader. */
typedef struct BootEntry {
    bool known;
    char reason[512];
    char loader[16];
    char title[160];
    char kernel[72]; /* empty if the image does not tell */
    Parameters parameters;
    BuildOptions next_build;
    BuildOptions running_build;
} BootEntry;

void boot_entry_clear(BootEntry *entry);
bool boot_entries_equal(const BootEntry *a, const BootEntry *b);
void boot_entry_find(const Knowledge *knowledge, const char *root, BootEntry *ret);

/* Only which entry it is, or why that is not known. */
void boot_entry_name_to_json(const BootEntry *entry, Json *object);
void boot_entry_to_json(const BootEntry *entry, Json *object);
int boot_entry_from_json(Json *object, BootEntry *ret, Error *error);
