/* What a kernel image tells of itself: its release and, if it is a unified one, its sections. */
#pragma once

#include "machine/cpio.h"

/* From an x86 image's header, or a unified image's sections; NULL if it has none. */
char *image_release(const char *path);

/* Both return 1 if the PE file has such a section, and 0 if not or if this is no PE file. */
int image_find_section(Extent image, const char *name, Extent *ret);
int image_section_text(const char *path, const char *name, char **ret, Error *error);
