/* After the GVariant Specification 1.0. A container keeps, at its end, the offsets at which its members end.
 */
#include "boot/gvariant.h"

#include "machine/extent.h"

enum {
    VARIANT_ALIGNMENT = 8
};

static size_t offset_bytes(Variant container) {
    if (container.bytes <= UINT8_MAX)
        return 1;
    return container.bytes <= UINT16_MAX ? 2 : 4;
}

/* Returns SIZE_MAX if the container has no room for an offset there. */
static size_t offset_at(Variant container, size_t position) {
    if (position > container.bytes || container.bytes - position < offset_bytes(container))
        return SIZE_MAX;
    return little_endian((const unsigned char *)container.data + position, offset_bytes(container));
}

static size_t last_offset(Variant container) {
    return offset_at(container, container.bytes - offset_bytes(container));
}

/* Returns 1 with the member, 0 past the last one, or -EBADMSG. */
static int array_member(Variant array, size_t index, size_t alignment, Variant *ret) {
    if (array.bytes == 0)
        return 0;

    const size_t width = offset_bytes(array), table = last_offset(array);
    if (table >= array.bytes || (array.bytes - table) % width != 0)
        return -EBADMSG;
    if (index >= (array.bytes - table) / width)
        return 0;

    const size_t previous_end = index == 0 ? 0 : offset_at(array, table + (index - 1) * width);
    const size_t start = (size_t)align_up(previous_end, alignment),
                 end = offset_at(array, table + index * width);
    if (start > end || end > table)
        return -EBADMSG;
    *ret = (Variant){array.data + start, end - start};
    return 1;
}

const char *variant_string(Variant value) {
    return value.bytes > 0 && strnlen(value.data, value.bytes) == value.bytes - 1 ? value.data : NULL;
}

int variant_strings(Variant array, Strings *ret) {
    for (size_t i = 0;; i++) {
        Variant member;
        const int r = array_member(array, i, 1, &member);
        if (r <= 0)
            return r;
        if (!variant_string(member))
            return -EBADMSG;
        strings_add(ret, member.data);
    }
}

/* A boxed value is its data, a zero byte, and its type. */
static int unbox(Variant boxed, const char *type, Variant *ret) {
    const size_t length = strlen(type);

    if (boxed.bytes <= length || boxed.data[boxed.bytes - length - 1] != '\0' ||
        memcmp(boxed.data + boxed.bytes - length, type, length) != 0)
        return -EBADMSG;
    *ret = (Variant){boxed.data, boxed.bytes - length - 1};
    return 1;
}

int variant_lookup(Variant dictionary, const char *key, const char *type, Variant *ret) {
    for (size_t i = 0;; i++) {
        Variant pair;
        const int r = array_member(dictionary, i, VARIANT_ALIGNMENT, &pair);
        if (r <= 0)
            return r;

        const size_t key_end = last_offset(pair);
        if (key_end >= pair.bytes || !variant_string((Variant){pair.data, key_end}))
            return -EBADMSG;
        const size_t start = (size_t)align_up(key_end, VARIANT_ALIGNMENT),
                     end = pair.bytes - offset_bytes(pair);
        if (start > end)
            return -EBADMSG;
        if (streq(pair.data, key))
            return unbox((Variant){pair.data + start, end - start}, type, ret);
    }
}
