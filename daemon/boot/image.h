/* What a kernel image tells of itself: its release and, if it is a unified one, its command line. */
#pragma once

#include "base/error.h"

/* Where partitions that hold boot files get mounted, below the root. */
extern const char *const boot_mounts[3];

/* A loader's path, such as "(hd0,1)/vmlinuz" or "\EFI\x.efi", as a file below the root; NULL if absent. */
char *boot_path_find(const char *root, const char *path);

/* From an x86 image's header, or a unified image's sections; NULL if it has none. */
char *image_release(const char *path);

/* The text of a PE section. Returns 1 if there is one, and 0 if not or if this is no PE file. */
int image_section(int fd, const char *name, char **ret);
int image_file_section(const char *path, const char *name, char **ret, Error *error);
