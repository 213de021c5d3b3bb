/* The format is "newc", as in Linux's Documentation/driver-api/early-userspace/buffer-format.rst. */
#include "machine/cpio.h"

#include <inttypes.h>
#include <sys/param.h>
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

enum {
    MAGIC_BYTES = 6,
    FIELD_BYTES = 8,
    HEADER_BYTES = 110,
    ALIGNMENT_BYTES = 4,
    NAME_BYTES = 128, /* of a name that can be asked for */

    FIELD_MODE = 1,
    FIELD_FILE_SIZE = 6,
    FIELD_NAME_SIZE = 11,
};

static bool read_field(const char *header, size_t index, uint64_t *ret) {
    char digits[FIELD_BYTES + 1] = "";

    memcpy(digits, header + MAGIC_BYTES + index * FIELD_BYTES, FIELD_BYTES);
    return strspn(digits, "0123456789abcdefABCDEF") == FIELD_BYTES && parse_unsigned(digits, 16, ret);
}

/* Archives are padded with zeros, usually to 512 bytes. */
static int skip_padding(Extent initrd, uint64_t *offset, uint64_t *padding_bytes, Error *error) {
    char chunk[512];

    while (*offset < initrd.bytes) {
        const size_t count = (size_t)MIN(sizeof chunk, initrd.bytes - *offset);
        size_t zeros = 0;
        if (!extent_read(initrd, *offset, chunk, count))
            return error_set(error, EIO, "cannot be read at byte %" PRIu64, *offset);
        while (zeros < count && chunk[zeros] == 0)
            zeros++;
        *offset += zeros < count ? zeros - zeros % ALIGNMENT_BYTES : zeros;
        *padding_bytes += zeros;
        if (*padding_bytes > CPIO_LIMIT_PADDING_BYTES)
            return error_set(error, EFBIG, "more padding than the limit of %zu KiB",
                             CPIO_LIMIT_PADDING_BYTES / KIB);
        if (zeros < count)
            break;
    }
    return 0;
}

static bool has_name(Extent initrd, uint64_t offset, uint64_t name_bytes, const char *wanted) {
    char name[NAME_BYTES];

    return name_bytes == strlen(wanted) + 1 && name_bytes <= sizeof name &&
           extent_read(initrd, offset, name, (size_t)name_bytes) && memcmp(name, wanted, strlen(wanted)) == 0;
}

int cpio_find(Extent initrd, const char *name, Extent *ret, Error *error) {
    uint64_t offset = 0, padding_bytes = 0;

    for (size_t members = 0; members < CPIO_LIMIT_MEMBERS; members++) {
        char header[HEADER_BYTES];
        uint64_t mode, file_bytes, name_bytes;
        Extent file;

        const int r = skip_padding(initrd, &offset, &padding_bytes, error);
        if (r < 0)
            return r;
        if (offset >= initrd.bytes)
            return CPIO_NOT_FOUND;
        if (!extent_read(initrd, offset, header, MAGIC_BYTES) ||
            (memcmp(header, "070701", MAGIC_BYTES) != 0 && memcmp(header, "070702", MAGIC_BYTES) != 0))
            return CPIO_SEARCH_ENDS;
        if (!extent_read(initrd, offset, header, sizeof header) || !read_field(header, FIELD_MODE, &mode) ||
            !read_field(header, FIELD_FILE_SIZE, &file_bytes) ||
            !read_field(header, FIELD_NAME_SIZE, &name_bytes))
            return error_set(error, EBADMSG, "the cpio header at byte %" PRIu64 " is cut short or damaged",
                             offset);

        const uint64_t start = align_up(offset + HEADER_BYTES + name_bytes, ALIGNMENT_BYTES);
        if (!extent_part(initrd, start, file_bytes, &file))
            return error_set(error, EBADMSG, "the cpio member at byte %" PRIu64 " is cut short", offset);
        if (S_ISREG(mode) && has_name(initrd, offset + HEADER_BYTES, name_bytes, name)) {
            *ret = file;
            return CPIO_FOUND;
        }
        offset = align_up(start + file_bytes, ALIGNMENT_BYTES);
    }
    return error_set(error, E2BIG, "more than the limit of %d cpio members", CPIO_LIMIT_MEMBERS);
}
