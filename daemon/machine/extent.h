/* A range of bytes in an open file. Binary formats are read through it, so that no length found in a file
 * can lead outside the part that holds it, and no large file is read whole. */
#pragma once

#include "base/error.h"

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
