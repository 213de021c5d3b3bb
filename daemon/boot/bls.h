/* Entries of the Boot Loader Specification, which both systemd-boot and Red Hat's GRUB read. */
#pragma once

#include "boot/entry.h"

typedef struct BlsEntry {
    char *id;   /* the file's name, without any count of tries */
    char *path; /* of a unified kernel image; otherwise NULL */
    char *title;
    char *version;
    char *sort_key;
    char *machine_id;
    char *image;
    char *options;
    bool starts_linux;
    bool out_of_tries;
} BlsEntry;

typedef LIST(BlsEntry) BlsEntries;

void bls_entries_clear(BlsEntries *entries);

BlsEntry *bls_add(BlsEntries *entries, const char *file_name);

/* Takes the text apart in place. */
void bls_parse(char *text, BlsEntry *entry);

/* Calls back for each "key value" line of an entry file or of loader.conf. */
void bls_each_line(char *text, void (*take)(void *userdata, const char *key, const char *value),
                   void *userdata);

/* Adds the folder's *.conf files. A missing folder has none. */
int bls_read_folder(const char *folder, BlsEntries *entries, Error *error);

/* Compares as package managers do: run by run of digits or letters, with '~' before all. */
int version_compare(const char *a, const char *b);
