#include "unit/boot_trees.h"

#include <fcntl.h>
#include <stdio.h>

void put(const char *root, const char *path, const char *text) {
    scratch_write(root, path, text, 0644);
}

void put_bytes(const char *root, const char *path, const void *bytes, size_t length) {
    AUTO_FREE char *full = path_join(root, path);

    put(root, path, "");
    AUTO_CLOSE int fd = open(full, O_WRONLY | O_CLOEXEC);
    assert_int_equal(descriptor_write_all(fd, bytes, length), 0);
}

void put_owned(const char *root, const char *path, Text bytes) {
    put_bytes(root, path, bytes.data, bytes.length);
    text_clear(&bytes);
}

void put_grub_environment(const char *root, const char *folder, const char *lines) {
    AUTO_FREE char *path = path_join(folder, "grubenv"),
                   *text = string_format("# GRUB Environment Block\n%s\n########", lines);

    put(root, path, text);
}

void add_little_endian(Text *bytes, uint32_t value, size_t count) {
    for (; count > 0; count--, value >>= 8)
        text_append(bytes, &(char){(char)(value & 0xff)}, 1);
}

void add_utf16(Text *bytes, const char *ascii) {
    for (size_t i = 0; i <= strlen(ascii); i++)
        add_little_endian(bytes, (uint32_t)ascii[i], 2);
}

void pad_to(Text *bytes, size_t multiple) {
    while (bytes->length % multiple != 0)
        text_append(bytes, "", 1);
}

void put_loader_variable(const char *root, const char *name, const char *text) {
    AUTO_FREE char *path =
        string_format("sys/firmware/efi/efivars/%s-4a67b082-0a4c-41cf-b6c7-440b29bb8c4f", name);
    Text bytes = {0};

    add_little_endian(&bytes, 7, 4);
    add_utf16(&bytes, text);
    put_owned(root, path, bytes);
}

Text pe_image(const Section *sections) {
    enum {
        HEADER_OFFSET = 0x40,
        DATA_OFFSET = 0x400
    };
    AUTO_TEXT Text data = {0};
    Text image = {0};
    uint32_t count = 0;

    while (sections[count].name)
        count++;
    text_add(&image, "MZ");
    pad_to(&image, HEADER_OFFSET - 4);
    add_little_endian(&image, HEADER_OFFSET, 4);
    text_append(&image, "PE\0\0\x64\x86", 6);
    add_little_endian(&image, count, 18);
    for (const Section *section = sections; section->name; section++) {
        const size_t length = section->length > 0 ? section->length : strlen(section->data);
        char name[9] = "";
        snprintf(name, sizeof name, "%s", section->name);
        text_append(&image, name, 8);
        add_little_endian(&image, (uint32_t)length, 8);
        add_little_endian(&image, (uint32_t)align_up(length, 512), 4);
        add_little_endian(&image, DATA_OFFSET + (uint32_t)data.length, 20);
        text_append(&data, section->data, length);
        pad_to(&data, 512);
    }
    pad_to(&image, DATA_OFFSET);
    text_append(&image, data.data, data.length);
    return image;
}

void find_entry(const char *root, BootEntry *ret) {
    boot_entry_find(shipped_knowledge(), root, ret);
}

const char *next_boot_of(const char *root) {
    static char outcome[1024];
    CLEANUP(boot_entry_clear) BootEntry entry;

    find_entry(root, &entry);
    AUTO_FREE char *parameters = parameters_join(&entry.parameters);
    if (entry.known)
        snprintf(outcome, sizeof outcome, "%s%s%s", entry.kernel, entry.parameters.count > 0 ? " " : "",
                 entry.parameters.count > 0 ? parameters : "");
    else
        snprintf(outcome, sizeof outcome, "cannot tell: %s", entry.reason);
    return outcome;
}
