/* The uncompressed cpio archives that stand before an initramfs, in which the kernel looks for microcode. */
#pragma once

#include "base/error.h"

/* A range of bytes in an open file. Binary formats are read through it, so that no length found in a file
 * can lead outside the part that holds it, and no large file is read whole. */

typedef struct Extent {
    int fd;
    uint64_t offset;
    uint64_t bytes;
} Extent;

/* A whole regular file. Gives the descriptor, which the caller closes, or a negative errno. */
int extent_open(const char *path, Extent *ret, Error *error);

/* Both are false unless the whole range lies within the extent. */
bool extent_read(Extent extent, uint64_t offset, void *buffer, size_t bytes);
bool extent_part(Extent extent, uint64_t offset, uint64_t bytes, Extent *ret);

/* Of at most four bytes. */
uint32_t little_endian(const unsigned char *bytes, size_t count);

static inline uint64_t align_up(uint64_t offset, uint64_t alignment) {
    return (offset + alignment - 1) / alignment * alignment;
}

#define CPIO_LIMIT_MEMBERS 100000
#define CPIO_LIMIT_PADDING_BYTES (16 * 1024 * 1024)

typedef enum CpioResult {
    CPIO_NOT_FOUND, /* the archives fill the extent, so the kernel's search goes on in the next initrd */
    CPIO_FOUND,
    CPIO_SEARCH_ENDS, /* at data that is no plain archive, such as a compressed one */
} CpioResult;

/* Finds the first regular file of that name. Gives a CpioResult, or a negative errno for a torn archive. */
int cpio_find(Extent initrd, const char *name, Extent *ret, Error *error);
