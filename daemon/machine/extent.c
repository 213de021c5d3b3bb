#include "machine/extent.h"

#include <sys/stat.h>

#include "base/file.h"

int extent_open(const char *path, Extent *ret, Error *error) {
    AUTO_CLOSE int fd = file_open(path, error);
    struct stat info;

    if (fd < 0)
        return fd;
    if (fstat(fd, &info) < 0)
        return error_set_path(error, errno, path);
    *ret = (Extent){fd, 0, (uint64_t)info.st_size};
    return take_descriptor(&fd);
}

bool extent_part(Extent extent, uint64_t offset, uint64_t bytes, Extent *ret) {
    if (offset > extent.bytes || bytes > extent.bytes - offset)
        return false;
    *ret = (Extent){extent.fd, extent.offset + offset, bytes};
    return true;
}

bool extent_read(Extent extent, uint64_t offset, void *buffer, size_t bytes) {
    Extent part;

    return extent_part(extent, offset, bytes, &part) &&
           pread(part.fd, buffer, bytes, (off_t)part.offset) == (ssize_t)bytes;
}

uint32_t little_endian(const unsigned char *bytes, size_t count) {
    uint32_t value = 0;

    while (count-- > 0)
        value = value << 8 | bytes[count];
    return value;
}
