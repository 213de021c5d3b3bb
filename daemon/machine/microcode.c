#include "machine/microcode.h"

#include <fnmatch.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/file.h"
#include "machine/os_release.h"

#define PACKAGE_LIMIT_FILES 4096
/* A package manager unpacks the files first and rebuilds the initramfs last, which can be minutes later. */
#define INSTALLATION_S 600
#define HEX_BYTE "[0-9a-f][0-9a-f]"

static const MicrocodeVendor vendors[] = {
    {VENDOR_INTEL, "intel-ucode", HEX_BYTE "-" HEX_BYTE "-" HEX_BYTE "?(.initramfs)",
     "kernel/x86/microcode/GenuineIntel.bin", intel_microcode_scan},
    {VENDOR_AMD, "amd-ucode", "microcode_amd*.bin", "kernel/x86/microcode/AuthenticAMD.bin",
     amd_microcode_scan},
};

static const char *const offer_kind_names[OFFER_KIND_COUNT] = {"unknown", "absent", "for-other-cpus",
                                                               "found"};

const MicrocodeVendor *microcode_vendor(const Cpu *cpu) {
    const Signature *signature = &cpu->signature;

    if (signature->family < 0 || signature->model < 0 || signature->stepping < 0)
        return NULL;
    FOREACH_ROW (vendor, vendors)
        if (streq(vendor->name, signature->vendor))
            return vendor;
    return NULL;
}

/* cpuinfo adds up the family's two fields and joins the model's; this takes them apart again. */
static uint32_t cpuid_of(const Signature *signature) {
    const uint32_t family = (uint32_t)signature->family, model = (uint32_t)signature->model;
    const uint32_t base_family = MIN(family, 0xf);

    return (family - base_family) << 20 | (model >> 4) << 16 | base_family << 8 | (model & 0xf) << 4 |
           (uint32_t)signature->stepping;
}

static uint32_t read_platform_mask(const char *root) {
    AUTO_FREE char *text = file_read_value(root, "sys/devices/system/cpu/cpu0/microcode/processor_flags");

    return text ? (uint32_t)strtoul(text, NULL, 16) : 0;
}

MicrocodeOffer microcode_offer_unknown(const char *problem) {
    MicrocodeOffer offer = {OFFER_UNKNOWN};

    STRING_SET(offer.problem, problem);
    return offer;
}

MicrocodeOffer microcode_offer(const MicrocodeSearch *search, const MicrocodeMatches *matches) {
    const uint32_t mask = search->target.platform_mask;
    uint32_t revision = 0;

    for (size_t i = 0; i < INTEL_PLATFORM_COUNT; i++) {
        if (matches->revisions[i] == 0 || (mask != 0 && !(mask & 1U << i)))
            continue;
        if (revision != 0 && revision != matches->revisions[i])
            return microcode_offer_unknown(
                "the revision depends on the CPU's platform, which the kernel does not show");
        revision = matches->revisions[i];
    }
    return (MicrocodeOffer){revision != 0 ? OFFER_FOUND : OFFER_FOR_OTHER_CPUS, revision};
}

/* Package managers set a file's modification time to that of the build, so only its change time tells. In
 * a copied tree it is the other way round: the change time is that of the copying. */
int64_t file_arrival_s(const char *root, const char *path) {
    struct stat info;

    if (stat(path, &info) < 0)
        return 0;
    return root ? info.st_mtime : MAX(info.st_mtime, info.st_ctime);
}

static int scan_file(const MicrocodeSearch *search, const char *path, MicrocodeMatches *matches,
                     Error *error) {
    Extent data;
    AUTO_CLOSE int fd = extent_open(path, &data, error);
    if (fd < 0)
        return fd;

    const int r = data.bytes == 0 ? error_set(error, EBADMSG, "the file is empty")
                                  : search->vendor->scan(data, &search->target, matches, error);
    return r < 0 ? error_prefix(error, r, path) : 0;
}

/* Whether the kernel would ask for this CPU's microcode under such a name. */
static bool is_named_for(const char *name, const Signature *cpu) {
    AUTO_FREE char *intel = string_format("%02x-%02x-%02x", cpu->family, cpu->model, cpu->stepping);
    AUTO_FREE char *amd = cpu->family >= 0x15 ? string_format("microcode_amd_fam%02xh.bin", cpu->family)
                                              : string_copy("microcode_amd.bin");

    return starts_with(name, intel) || starts_with(name, amd);
}

/* Any file may hold an update that fits, but only damage to this CPU's own leaves the answer unknown. */
static MicrocodeOffer read_folder(const MicrocodeSearch *search, const char *folder, int64_t *ret_arrival_s) {
    AUTO_STRINGS Strings names = {0};
    MicrocodeMatches matches = {0};
    size_t count = 0;
    Error error;

    if (folder_list(folder, "", PACKAGE_LIMIT_FILES, &names, &error) < 0)
        return microcode_offer_unknown(error.text);
    FOREACH (name, &names) {
        AUTO_FREE char *path = path_join(folder, *name);
        const bool is_ours = is_named_for(*name, &search->signature);
        if (is_ours && (ends_with(*name, ".xz") || ends_with(*name, ".zst"))) {
            error_describe(&error, "%s is compressed, which mitaudit does not read", path);
            return microcode_offer_unknown(error.text);
        }
        if (fnmatch(search->vendor->pattern, *name, FNM_EXTMATCH) != 0)
            continue;
        count++;
        if (scan_file(search, path, &matches, &error) < 0 && is_ours)
            return microcode_offer_unknown(error.text);
        if (is_ours)
            *ret_arrival_s = MAX(*ret_arrival_s, file_arrival_s(search->root, path));
    }
    return count > 0 ? microcode_offer(search, &matches) : (MicrocodeOffer){OFFER_ABSENT};
}

/* Red Hat keeps the files of some CPUs in a folder for each kernel. */
static MicrocodeOffer read_package(const MicrocodeSearch *search, int64_t *ret_arrival_s) {
    AUTO_FREE char *release = file_read_value(search->root, "proc/sys/kernel/osrelease");
    const char *const subfolders[] = {".", or_else(release, ".")};
    MicrocodeOffer best = {OFFER_ABSENT};

    FOREACH_ROW (subfolder, subfolders) {
        AUTO_FREE char *tail = streq(*subfolder, ".") ? string_copy(search->vendor->folder)
                                                      : path_join(*subfolder, search->vendor->folder);
        AUTO_FREE char *merged = path_join("usr/lib/firmware", tail),
                       *split = path_join("lib/firmware", tail);
        AUTO_FREE char *folder = path_join(search->root, path_exists(search->root, merged) ? merged : split);
        if (path_is_folder(folder))
            best = read_folder(search, folder, ret_arrival_s);
        if (best.kind == OFFER_FOUND || best.kind == OFFER_UNKNOWN)
            break;
    }
    return best;
}

static void read_distribution(const char *root, MicrocodeFiles *files) {
    AUTO_FREE char *path =
        path_join(root, path_exists(root, "etc/os-release") ? "etc/os-release" : "usr/lib/os-release");
    AUTO_TEXT Text text = {0};
    Error ignored;

    file_read_text(path, 64 * KIB, &text, &ignored);
    AUTO_FREE char *id = os_release_value(text.data, "ID"), *like = os_release_value(text.data, "ID_LIKE");
    AUTO_FREE char *words = string_format("%s%s %s", path_exists(root, "run/ostree-booted") ? "ostree " : "",
                                          or_empty(id), or_empty(like));
    STRING_SET(files->distribution, string_trim(words));
}

static int64_t read_boot_time_s(const char *root) {
    AUTO_FREE char *path = path_join(root, "proc/stat");
    AUTO_TEXT Text text = {0};
    Error ignored;

    file_read(path, 4 * MIB, &text, &ignored);
    const char *line = strstr(text_string(&text), "btime ");
    return line ? strtoll(line + strlen("btime "), NULL, 10) : 0;
}

bool microcode_read_package(const char *root, const Cpu *cpu, MicrocodeSearch *ret_search,
                            MicrocodeFiles *ret) {
    *ret = (MicrocodeFiles){0};
    read_distribution(root, ret);
    if (!microcode_vendor(cpu) || cpu->microcode < 0 || cpu_is_guest(cpu))
        return false;
    *ret_search =
        (MicrocodeSearch){root,
                          microcode_vendor(cpu),
                          cpu->signature,
                          {cpuid_of(&cpu->signature), read_platform_mask(root), (uint32_t)cpu->microcode}};
    ret->booted_s = read_boot_time_s(root);
    ret->installed = read_package(ret_search, &ret->installed_s);
    if (!root && ret->installed_s != 0)
        ret->installing_until_s = ret->installed_s + INSTALLATION_S;
    return true;
}

void microcode_keep_boot_note(MicrocodeFiles *files, const MicrocodeFiles *earlier) {
    /* The kernel works the time of the boot out anew, so it moves whenever the clock is set. */
    if (earlier->booted_s != 0)
        files->booted_s = earlier->booted_s;
    if (earlier->this_boot.kind == OFFER_UNKNOWN)
        return;
    files->this_boot = earlier->this_boot;
    files->this_boot_is_certain = earlier->this_boot_is_certain;
}

static bool offers_equal(const MicrocodeOffer *a, const MicrocodeOffer *b) {
    return a->kind == b->kind && a->revision == b->revision && streq(a->problem, b->problem);
}

bool microcode_files_equal(const MicrocodeFiles *a, const MicrocodeFiles *b) {
    return streq(a->distribution, b->distribution) && offers_equal(&a->installed, &b->installed) &&
           offers_equal(&a->next_boot, &b->next_boot) && offers_equal(&a->this_boot, &b->this_boot) &&
           a->this_boot_is_certain == b->this_boot_is_certain && a->booted_s == b->booted_s &&
           a->installed_s == b->installed_s;
}

static const Field offer_fields[] = {
    {"kind", FIELD_NAME, AT(MicrocodeOffer, kind), NAMED_BY(offer_kind_names)},
    {"revision", FIELD_UINT32, AT(MicrocodeOffer, revision)},
    {"problem", FIELD_TEXT, AT(MicrocodeOffer, problem)},
    {0},
};

const Field microcode_files_fields[] = {
    {"distribution", FIELD_TEXT, AT(MicrocodeFiles, distribution)},
    {"installed", FIELD_OBJECT, AT(MicrocodeFiles, installed), .fields = offer_fields},
    {"next_boot", FIELD_OBJECT, AT(MicrocodeFiles, next_boot), .fields = offer_fields},
    {"this_boot", FIELD_OBJECT, AT(MicrocodeFiles, this_boot), .fields = offer_fields},
    {"this_boot_is_certain", FIELD_BOOL, AT(MicrocodeFiles, this_boot_is_certain)},
    {"booted", FIELD_TIME, AT(MicrocodeFiles, booted_s)},
    {"installed_at", FIELD_TIME, AT(MicrocodeFiles, installed_s)},
    {"installing_until", FIELD_TIME, AT(MicrocodeFiles, installing_until_s)},
    {0},
};
