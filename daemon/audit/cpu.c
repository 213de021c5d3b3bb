#include "audit/cpu.h"

#include <ctype.h>
#include <inttypes.h>
#include <stddef.h>
#include <stdio.h>

const char *const architecture_names[ARCHITECTURE_COUNT] = {
    [ARCHITECTURE_X86] = "x86",   [ARCHITECTURE_ARM] = "arm",     [ARCHITECTURE_POWERPC] = "powerpc",
    [ARCHITECTURE_S390] = "s390", [ARCHITECTURE_RISCV] = "riscv",
};

typedef enum Field {
    FIELD_VENDOR,
    FIELD_NAME,
    FIELD_FAMILY,
    FIELD_MODEL,
    FIELD_STEPPING,
    FIELD_MICROCODE,
    FIELD_FLAGS,
} Field;

static const struct {
    const char *key;
    Field field;
    Architecture implies;
} cpuinfo_keys[] = {
    {"vendor_id", FIELD_VENDOR, ARCHITECTURE_UNKNOWN},
    {"model name", FIELD_NAME, ARCHITECTURE_UNKNOWN},
    {"cpu family", FIELD_FAMILY, ARCHITECTURE_X86},
    {"model", FIELD_MODEL, ARCHITECTURE_UNKNOWN},
    {"stepping", FIELD_STEPPING, ARCHITECTURE_UNKNOWN},
    {"microcode", FIELD_MICROCODE, ARCHITECTURE_UNKNOWN},
    {"flags", FIELD_FLAGS, ARCHITECTURE_UNKNOWN},
    {"CPU implementer", FIELD_VENDOR, ARCHITECTURE_ARM},
    {"CPU architecture", FIELD_FAMILY, ARCHITECTURE_ARM},
    {"CPU part", FIELD_MODEL, ARCHITECTURE_ARM},
    {"CPU revision", FIELD_STEPPING, ARCHITECTURE_ARM},
    {"cpu", FIELD_NAME, ARCHITECTURE_POWERPC},
    {"facilities", FIELD_FLAGS, ARCHITECTURE_S390},
    {"mvendorid", FIELD_VENDOR, ARCHITECTURE_RISCV},
    {"uarch", FIELD_NAME, ARCHITECTURE_RISCV},
};

static bool parse_small(const char *string, int *ret) {
    uint64_t value = 0;

    if (!parse_unsigned(string, starts_with(string, "0x") ? 16 : 10, &value) || value > 0xffff)
        return false;
    *ret = (int)value;
    return true;
}

static void take_field(Cpu *cpu, Field field, const char *value, bool first) {
    uint64_t revision = 0;

    /* A load that failed on some cores leaves the machine as weak as those. */
    if (field == FIELD_MICROCODE && parse_unsigned(value, 16, &revision) && revision <= UINT32_MAX &&
        (cpu->microcode < 0 || (int64_t)revision < cpu->microcode))
        cpu->microcode = (int64_t)revision;
    if (!first)
        return;

    switch (field) {
    case FIELD_VENDOR:
        STRING_SET(cpu->signature.vendor, value);
        break;
    case FIELD_NAME:
        STRING_SET(cpu->name, value);
        break;
    case FIELD_FAMILY:
        parse_small(value, &cpu->signature.family);
        break;
    case FIELD_MODEL:
        parse_small(value, &cpu->signature.model);
        break;
    case FIELD_STEPPING:
        parse_small(value, &cpu->signature.stepping);
        break;
    case FIELD_FLAGS:
        cpu->hypervisor = has_word(value, "hypervisor");
        /* A list without SSE2 was shortened by whoever captured it. */
        if (has_word(value, "sse2"))
            cpu->avx = has_word(value, "avx") ? TRISTATE_YES : TRISTATE_NO;
        break;
    case FIELD_MICROCODE:
        break;
    }
}

void cpu_parse_cpuinfo(char *cpuinfo, Cpu *cpu) {
    unsigned seen = 0;

    FOREACH_WORD (line, cpuinfo, "\n") {
        char *colon = strchr(line, ':');
        if (!colon)
            continue;
        *colon = '\0';

        const char *key = string_trim(line);
        FOREACH_ROW (row, cpuinfo_keys) {
            if (!streq(row->key, key))
                continue;
            take_field(cpu, row->field, string_trim(colon + 1), !(seen & 1U << row->field));
            seen |= 1U << row->field;
            if (cpu->architecture == ARCHITECTURE_UNKNOWN)
                cpu->architecture = row->implies;
        }
    }
}

static bool numbers_agree(int a, int b) {
    return a < 0 || b < 0 || a == b;
}

bool cpu_may_be_same(const Cpu *a, const Cpu *b) {
    return texts_agree(a->name, b->name) && texts_agree(a->signature.vendor, b->signature.vendor) &&
           numbers_agree(a->signature.family, b->signature.family) &&
           numbers_agree(a->signature.model, b->signature.model) &&
           numbers_agree(a->signature.stepping, b->signature.stepping);
}

char *cpu_short_name(const Cpu *cpu) {
    static const char *const marks[] = {"(R)", "(TM)", "(tm)"};
    AUTO_FREE char *name = string_copy(cpu->name);
    Text text = {0};

    name[strcspn(name, "@")] = '\0';
    FOREACH_ROW (mark, marks)
        for (char *at = strstr(name, *mark); at; at = strstr(at, *mark))
            memset(at, ' ', strlen(*mark));
    FOREACH_WORD (word, name, " ")
        if (!has_word("CPU Processor", word) && !ends_with(word, "-Core")) {
            text_separate(&text, " ");
            text_add(&text, "%s", word);
        }
    if (text.length == 0 && cpu->signature.vendor[0])
        text_add(&text, "CPU %s", signature_format(&cpu->signature).text);
    if (text.length == 0)
        text_add(&text, "an unknown CPU");
    return text_take(&text);
}

ShortText microcode_format(int64_t revision) {
    ShortText result = {""};

    if (revision >= 0)
        snprintf(result.text, sizeof result.text, "0x%" PRIx64, (uint64_t)revision);
    return result;
}

ShortText signature_format(const Signature *signature) {
    const int numbers[] = {signature->family, signature->model, signature->stepping};
    AUTO_TEXT Text text = {0};
    ShortText result;

    text_add(&text, "%s", signature->vendor);
    for (size_t i = 0; i < ELEMENTS(numbers) && numbers[i] >= 0; i++)
        text_add(&text, "%c%d", i == 0 ? ' ' : '/', numbers[i]);
    STRING_SET(result.text, text.data);
    return result;
}

int signature_parse(const char *string, Signature *ret, Error *error) {
    static const char *const vendors[] = {VENDOR_INTEL, VENDOR_AMD, VENDOR_HYGON, "CentaurHauls", "Shanghai"};
    Signature signature = SIGNATURE_ANY;
    int *const numbers[] = {&signature.family, &signature.model, &signature.stepping};
    AUTO_FREE char *copy = string_copy(string);
    size_t count = 0;
    bool valid = true;

    FOREACH_WORD (word, copy, " /") {
        if (count == 0)
            STRING_SET(signature.vendor, word);
        else
            valid &= count <= ELEMENTS(numbers) && parse_small(word, numbers[count - 1]);
        count++;
    }
    /* Arm and RISC-V give their vendors as numbers. */
    if (!valid || (NAME_LOOKUP(vendors, signature.vendor) < 0 && !starts_with(signature.vendor, "0x")))
        return error_set(error, EINVAL,
                         "'%.80s' is not a CPU such as 'GenuineIntel 6/94/3' (vendor family/model/stepping)",
                         string);
    *ret = signature;
    return 0;
}

bool signature_matches(const Signature *pattern, const Signature *signature) {
    return (!pattern->vendor[0] || strcasecmp(pattern->vendor, signature->vendor) == 0) &&
           (pattern->family < 0 || pattern->family == signature->family) &&
           (pattern->model < 0 || pattern->model == signature->model) &&
           (pattern->stepping < 0 || pattern->stepping == signature->stepping);
}
