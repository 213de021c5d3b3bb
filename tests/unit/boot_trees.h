/* Boot files and microcode for tests, written below a scratch folder. */
#pragma once

#include "base/file.h"
#include "boot/entry.h"
#include "unit/fixtures.h"
#include "unit/scratch.h"

#define EFI_GLOBAL_GUID "8be4df61-93ca-11d2-aa0d-00e098032b8c"

void put(const char *root, const char *path, const char *text);
void put_bytes(const char *root, const char *path, const void *bytes, size_t length);
/* Takes the bytes over. */
void put_owned(const char *root, const char *path, Text bytes);

void put_grub_environment(const char *root, const char *folder, const char *lines);
void put_loader_variable(const char *root, const char *name, const char *text);

void add_little_endian(Text *bytes, uint32_t value, size_t count);
void add_utf16(Text *bytes, const char *ascii);
void pad_to(Text *bytes, size_t multiple);

typedef struct Section {
    const char *name;
    const char *data;
    size_t length; /* 0 for a string */
} Section;

/* A PE file without code. The list ends with an empty section. */
Text pe_image(const Section *sections);

void find_entry(const char *root, BootEntry *ret);

/* "KERNEL" or "KERNEL PARAMETER...", or "cannot tell: REASON". It holds until the next call. */
const char *next_boot_of(const char *root);

#define assert_boots(root, expected) assert_string_equal(next_boot_of(root), (expected))
#define assert_cannot_tell(root, reason)                      \
    do {                                                      \
        assert_contains(next_boot_of(root), "cannot tell: "); \
        assert_contains(next_boot_of(root), (reason));        \
    } while (0)
