/* From a loader's view of its partitions to files below the root. */
#pragma once

#include "base/error.h"
#include "base/text.h"

/* Where partitions that hold boot files get mounted, below the root. EFI partitions come first. */
extern const char *const boot_mounts[3];

/* A loader's path, such as "(hd0,1)/vmlinuz" or "\EFI\x.efi", on any of those; NULL if it is absent. */
char *boot_path_find(const char *root, const char *path);

/* The same, on the one partition that is mounted at this folder. */
char *boot_path_find_in(const char *folder, const char *path);

/* The first mount that has the name, or NULL. One that we may not enter counts, so that reading it will say
 * why we cannot tell. */
char *boot_mounts_find(const char *root, const char *name);
bool boot_mounts_have(const char *root, const char *name);

/* A loader's text file. Fails where an editor has saved it in a form that we could read and the loader
 * cannot. */
int loader_file_read(const char *path, size_t limit_bytes, Text *ret, Error *error);
