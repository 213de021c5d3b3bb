/* Updates lie back to back. Each has a header, its data, and perhaps a table of further CPUs that it fits.
 * The layout is that of Linux's arch/x86/include/asm/microcode.h. */
#include <inttypes.h>
#include <sys/param.h>

#include "base/file.h"
#include "machine/microcode_formats.h"

enum {
    HEADER_BYTES = 48,
    HEADER_VERSION = 0,
    HEADER_REVISION = 4,
    HEADER_CPUID = 12,
    HEADER_PLATFORMS = 24,
    HEADER_DATA_SIZE = 28,
    HEADER_TOTAL_SIZE = 32,

    /* What a data size of 0 means. */
    OLD_DATA_BYTES = 2000,
    OLD_TOTAL_BYTES = 2048,

    TABLE_HEADER_BYTES = 20,
    TABLE_ROW_BYTES = 12,
    TABLE_LIMIT_ROWS = 256,

    ALL_PLATFORMS = 0xff,
};

/* Such revisions are for pre-production parts. */
#define DEBUG_REVISION_BIT UINT32_C(0x80000000)

typedef struct Update {
    uint32_t revision;
    uint32_t platforms; /* of the wanted CPU that it fits; 0 if it is for other CPUs */
    Extent summed;      /* the header and the data */
    Extent whole;
} Update;

/* CPUs from before platforms existed have a mask of 0. */
static uint32_t platforms_of(const unsigned char *cpuid, const unsigned char *mask, uint32_t wanted) {
    if (little_endian(cpuid, 4) != wanted)
        return 0;
    return little_endian(mask, 4) != 0 ? little_endian(mask, 4) : ALL_PLATFORMS;
}

static bool read_table(Update *update, uint32_t cpuid) {
    unsigned char header[TABLE_HEADER_BYTES], rows[TABLE_LIMIT_ROWS * TABLE_ROW_BYTES];

    if (update->whole.bytes == update->summed.bytes)
        return true;
    if (!extent_read(update->whole, update->summed.bytes, header, sizeof header))
        return false;

    const size_t count = little_endian(header, 4);
    if (count > TABLE_LIMIT_ROWS ||
        !extent_read(update->whole, update->summed.bytes + sizeof header, rows, count * TABLE_ROW_BYTES))
        return false;
    for (size_t i = 0; i < count; i++)
        update->platforms |= platforms_of(rows + i * TABLE_ROW_BYTES, rows + i * TABLE_ROW_BYTES + 4, cpuid);
    return true;
}

/* Gives what is wrong with it, or NULL. */
static const char *read_update(Extent data, uint64_t offset, uint32_t cpuid, Update *ret) {
    unsigned char header[HEADER_BYTES];

    if (!extent_read(data, offset, header, sizeof header))
        return "is cut short";
    if (little_endian(header + HEADER_VERSION, 4) != 1)
        return "has no header of Intel's";

    const uint64_t stated = little_endian(header + HEADER_DATA_SIZE, 4);
    const uint64_t data_bytes = stated != 0 ? stated : OLD_DATA_BYTES;
    const uint64_t total_bytes = stated != 0 ? little_endian(header + HEADER_TOTAL_SIZE, 4) : OLD_TOTAL_BYTES;
    if (!extent_part(data, offset, total_bytes, &ret->whole))
        return "is cut short";
    if (data_bytes % 4 != 0 || !extent_part(ret->whole, 0, HEADER_BYTES + data_bytes, &ret->summed))
        return "has sizes that do not agree";
    ret->revision = little_endian(header + HEADER_REVISION, 4);
    ret->platforms = platforms_of(header + HEADER_CPUID, header + HEADER_PLATFORMS, cpuid);
    return read_table(ret, cpuid) ? NULL : "has a damaged table of signatures";
}

static bool words_sum_to_zero(Extent extent) {
    unsigned char chunk[16 * KIB];
    uint32_t sum = 0;

    for (uint64_t offset = 0; offset < extent.bytes; offset += sizeof chunk) {
        const size_t count = (size_t)MIN(sizeof chunk, extent.bytes - offset);
        if (!extent_read(extent, offset, chunk, count))
            return false;
        for (size_t i = 0; i < count; i += 4)
            sum += little_endian(chunk + i, 4);
    }
    return sum == 0;
}

int intel_microcode_scan(Extent data, const MicrocodeTarget *target, MicrocodeMatches *matches,
                         Error *error) {
    size_t count = 0;

    if (data.bytes > MICROCODE_LIMIT_BYTES)
        return error_set(error, EFBIG, "larger than the limit of %" PRIu64 " MiB",
                         MICROCODE_LIMIT_BYTES / MIB);
    for (uint64_t offset = 0; offset < data.bytes;) {
        Update update;
        if (++count > MICROCODE_LIMIT_UPDATES)
            return error_set(error, E2BIG, "more than the limit of %d updates", MICROCODE_LIMIT_UPDATES);

        /* Only this CPU's updates are summed, since the others are megabytes that do not matter. */
        const char *fault = read_update(data, offset, target->cpuid, &update);
        if (!fault && update.platforms != 0 && !words_sum_to_zero(update.summed))
            fault = "has a wrong checksum";
        if (fault)
            return error_set(error, EBADMSG, "the microcode update at byte %" PRIu64 " %s", offset, fault);
        for (size_t i = 0; i < INTEL_PLATFORM_COUNT; i++)
            if (update.platforms & 1U << i && !(update.revision & DEBUG_REVISION_BIT))
                matches->revisions[i] = MAX(matches->revisions[i], update.revision);
        offset += update.whole.bytes;
    }
    return 0;
}
