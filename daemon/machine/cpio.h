/* The uncompressed cpio archives that stand before an initramfs, in which the kernel looks for microcode. */
#pragma once

#include "machine/extent.h"

#define CPIO_LIMIT_MEMBERS 100000
#define CPIO_LIMIT_PADDING_BYTES (16 * 1024 * 1024)

typedef enum CpioResult {
    CPIO_NOT_FOUND, /* the archives fill the extent, so the kernel's search goes on in the next initrd */
    CPIO_FOUND,
    CPIO_SEARCH_ENDS, /* at data that is no plain archive, such as a compressed one */
} CpioResult;

/* Finds the first regular file of that name. Gives a CpioResult, or a negative errno for a torn archive. */
int cpio_find(Extent initrd, const char *name, Extent *ret, Error *error);
