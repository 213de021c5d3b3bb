#include "boot/image.h"

#include <sys/param.h>

#include "base/file.h"

const char *const boot_mounts[3] = {"efi", "boot/efi", "boot"};

enum {
    PE_POINTER_OFFSET = 0x3c,
    PE_HEADER_BYTES = 24,
    PE_SECTION_BYTES = 40,
    PE_SECTION_LIMIT = 96,
    SECTION_LIMIT_BYTES = 64 * 1024,
    SETUP_OFFSET = 0x200, /* x86 boot protocol: "HdrS" at +2, the version string's place at +14 */
};

char *boot_path_find(const char *root, const char *path) {
    const char *device_end = path[0] == '(' ? strchr(path, ')') : NULL;
    AUTO_FREE char *plain = string_copy(device_end ? device_end + 1 : path);

    for (char *at = strchr(plain, '\\'); at; at = strchr(at, '\\'))
        *at = '/';
    if (strstr(plain, "../"))
        return NULL;
    /* On btrfs a subvolume's name comes first: "/@/boot/vmlinuz". */
    const char *in_boot = strstr(plain, "/boot/");
    if (in_boot && path_exists(root, in_boot))
        return path_join(root, in_boot);
    for (size_t i = ELEMENTS(boot_mounts); i-- > 0;) {
        AUTO_FREE char *below = path_join(boot_mounts[i], plain);
        if (path_exists(root, below))
            return path_join(root, below);
    }
    return NULL;
}

static uint32_t little_endian(const unsigned char *bytes, size_t count) {
    uint32_t value = 0;

    while (count-- > 0)
        value = value << 8 | bytes[count];
    return value;
}

static bool read_at(int fd, void *buffer, size_t bytes, uint64_t offset) {
    return pread(fd, buffer, bytes, (off_t)offset) == (ssize_t)bytes;
}

static int find_section(int fd, const char *name, uint32_t *ret_offset, uint32_t *ret_bytes) {
    unsigned char dos[PE_POINTER_OFFSET + 4], header[PE_HEADER_BYTES], section[PE_SECTION_BYTES];

    if (!read_at(fd, dos, sizeof dos, 0) || memcmp(dos, "MZ", 2) != 0)
        return 0;
    const uint64_t start = little_endian(dos + PE_POINTER_OFFSET, 4);
    if (!read_at(fd, header, sizeof header, start) || memcmp(header, "PE\0\0", 4) != 0)
        return 0;

    const uint64_t count = little_endian(header + 6, 2),
                   table = start + sizeof header + little_endian(header + 20, 2);
    for (uint64_t i = 0; i < count; i++) {
        if (i == PE_SECTION_LIMIT || !read_at(fd, section, sizeof section, table + i * sizeof section))
            return -EBADMSG;
        if (strncmp((const char *)section, name, 8) == 0) {
            *ret_bytes = MIN(little_endian(section + 8, 4), little_endian(section + 16, 4));
            *ret_offset = little_endian(section + 20, 4);
            return 1;
        }
    }
    return 0;
}

int image_section(int fd, const char *name, char **ret) {
    uint32_t offset = 0, bytes = 0;

    const int r = find_section(fd, name, &offset, &bytes);
    if (r <= 0)
        return r;
    if (bytes > SECTION_LIMIT_BYTES)
        return -EFBIG;

    AUTO_FREE char *text = allocated(calloc(bytes + 1, 1));
    if (!read_at(fd, text, bytes, offset))
        return -EBADMSG;
    *ret = string_copy(string_trim(text));
    return 1;
}

int image_file_section(const char *path, const char *name, char **ret, Error *error) {
    AUTO_CLOSE int fd = file_open(path, error);
    if (fd < 0)
        return fd;

    const int r = image_section(fd, name, ret);
    return r < 0 ? error_set(error, r, "%s: its %s section is damaged or larger than 64 KiB", path, name) : r;
}

char *image_release(const char *path) {
    unsigned char setup[16];
    char version[72] = "", *name = NULL;
    uint32_t start = 0, bytes = 0;
    Error ignored;
    AUTO_CLOSE int fd = file_open(path, &ignored);

    if (fd < 0 || image_section(fd, ".uname", &name) > 0)
        return name;
    find_section(fd, ".linux", &start, &bytes);
    if (!read_at(fd, setup, sizeof setup, (uint64_t)start + SETUP_OFFSET) ||
        memcmp(setup + 2, "HdrS", 4) != 0 ||
        pread(fd, version, sizeof version - 1, (off_t)start + SETUP_OFFSET + little_endian(setup + 14, 2)) <=
            0)
        return NULL;
    version[strcspn(version, " ")] = '\0';
    return version[0] >= '1' && version[0] <= '9' ? string_copy(version) : NULL;
}
