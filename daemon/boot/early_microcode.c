/* The loader joins all initrds into one, and the kernel takes the first microcode file in it, however old.
 * It does not look past compressed data. */
#include "boot/early_microcode.h"

#include <sys/param.h>

#include "base/file.h"
#include "boot/image.h"
#include "machine/cpio.h"

/* A file, or with a section's name that section of it. */
typedef struct Initrd {
    const char *path;
    const char *section;
} Initrd;

typedef LIST(Initrd) Initrds;

/* Gives a CpioResult or a negative errno. */
static int search_initrd(const MicrocodeSearch *search, Initrd initrd, MicrocodeMatches *matches,
                         Error *error) {
    Extent data, member;
    AUTO_CLOSE int fd = extent_open(initrd.path, &data, error);
    if (fd < 0)
        return fd;

    int r = initrd.section ? image_find_section(data, initrd.section, &data) : 1;
    if (r < 0)
        return error_set(error, r, "%s: its %s section is damaged", initrd.path, initrd.section);
    if (r == 0)
        return CPIO_NOT_FOUND;
    r = cpio_find(data, search->vendor->member, &member, error);
    if (r == CPIO_FOUND && search->vendor->scan(member, &search->target, matches, error) < 0)
        r = -EBADMSG;
    return r < 0 ? error_prefix(error, r, initrd.path) : r;
}

static MicrocodeOffer search_initrds(const MicrocodeSearch *search, const Initrds *initrds,
                                     int64_t *ret_arrival_s) {
    MicrocodeMatches matches = {0};
    int r = CPIO_NOT_FOUND;
    Error error;

    for (size_t i = 0; r == CPIO_NOT_FOUND && i < initrds->count; i++) {
        *ret_arrival_s = MAX(*ret_arrival_s, file_arrival_s(search->root, initrds->items[i].path));
        r = search_initrd(search, initrds->items[i], &matches, &error);
    }
    if (r < 0)
        return microcode_offer_unknown(error.text);
    return r == CPIO_FOUND ? microcode_offer(search, &matches) : (MicrocodeOffer){OFFER_ABSENT};
}

MicrocodeOffer early_microcode_of_choice(const MicrocodeSearch *search, const Choice *choice,
                                         int64_t *ret_arrival_s) {
    Initrds initrds = {0};

    if (choice->initrd_doubt)
        return microcode_offer_unknown(choice->initrd_doubt);
    /* systemd's stub puts the microcode of later add-ons first, so that it overrides the image's own. */
    for (size_t i = choice->addon_paths.count; i-- > 0;)
        *LIST_ADD(&initrds) = (Initrd){choice->addon_paths.items[i], ".ucode"};
    if (choice->is_unified) {
        *LIST_ADD(&initrds) = (Initrd){choice->image_path, ".ucode"};
        *LIST_ADD(&initrds) = (Initrd){choice->image_path, ".initrd"};
    }
    FOREACH (path, &choice->initrd_paths)
        *LIST_ADD(&initrds) = (Initrd){*path};

    const MicrocodeOffer offer = search_initrds(search, &initrds, ret_arrival_s);
    LIST_CLEAR(&initrds);
    return offer;
}

MicrocodeOffer early_microcode_of_release(const MicrocodeSearch *search, const char *release,
                                          int64_t *ret_arrival_s) {
    static const struct {
        const char *prefix;
        const char *suffix;
    } names[] = {{"initrd.img-", ""}, {"initramfs-", ".img"}, {"initrd-", ""}};

    FOREACH_ROW (name, names) {
        AUTO_FREE char *below = string_format("boot/%s%s%s", name->prefix, release, name->suffix),
                       *path = path_join(search->root, below);
        if (!strchr(release, '/') && path_exists(search->root, below))
            return search_initrds(search, &(Initrds){&(Initrd){path}, 1}, ret_arrival_s);
    }
    return microcode_offer_unknown("the running kernel's initramfs was not found");
}
