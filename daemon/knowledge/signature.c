#include "knowledge/signature.h"

const char *const architecture_names[ARCHITECTURE_COUNT] = {
    [ARCHITECTURE_X86] = "x86",   [ARCHITECTURE_ARM] = "arm",     [ARCHITECTURE_POWERPC] = "powerpc",
    [ARCHITECTURE_S390] = "s390", [ARCHITECTURE_RISCV] = "riscv",
};

static const char *const vendors[] = {VENDOR_INTEL, VENDOR_AMD, VENDOR_HYGON, "CentaurHauls", "Shanghai"};

bool signature_parse_number(const char *string, int *ret) {
    uint64_t value = 0;

    if (!parse_unsigned(string, starts_with(string, "0x") ? 16 : 10, &value) ||
        value > SIGNATURE_NUMBER_LIMIT)
        return false;
    *ret = (int)value;
    return true;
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
    Signature signature = SIGNATURE_ANY;
    int *const numbers[] = {&signature.family, &signature.model, &signature.stepping};
    AUTO_FREE char *copy = string_copy(string);
    size_t count = 0;
    bool valid = true;

    FOREACH_WORD (word, copy, " /") {
        if (count == 0)
            STRING_SET(signature.vendor, word);
        else
            valid &= count <= ELEMENTS(numbers) && signature_parse_number(word, numbers[count - 1]);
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

static bool parse_range(char *word, NumberRange *ret) {
    char *dash = strchr(word, '-');

    if (dash)
        *dash = '\0';
    return signature_parse_number(word, &ret->first) &&
           signature_parse_number(dash ? dash + 1 : word, &ret->last) && ret->first <= ret->last;
}

int cpu_range_parse(const char *string, CpuRange *ret, Error *error) {
    CpuRange range = {
        .numbers = {{0, SIGNATURE_NUMBER_LIMIT}, {0, SIGNATURE_NUMBER_LIMIT}, {0, SIGNATURE_NUMBER_LIMIT}}};
    AUTO_FREE char *copy = string_copy(string);
    size_t count = 0;
    bool valid = true;

    FOREACH_WORD (word, copy, " /") {
        const int vendor = count == 0 ? NAME_LOOKUP(vendors, word) : -1;
        if (vendor >= 0)
            range.vendor = vendors[vendor];
        else if (count == 0)
            valid = starts_with(word, "0x") && signature_parse_number(word, &range.vendor_number);
        else
            valid &= count <= ELEMENTS(range.numbers) && parse_range(word, &range.numbers[count - 1]);
        count++;
    }
    if (!valid || count == 0)
        return error_set(
            error, EINVAL,
            "'%.80s' is not a CPU such as 'GenuineIntel 6/0x5e' or 'AuthenticAMD 0x17/0x30-0x4f' "
            "(vendor family/model/stepping)",
            string);
    *ret = range;
    return 0;
}

bool cpu_range_has_vendor(const CpuRange *range, const Signature *signature) {
    int number = 0;

    return range->vendor
               ? streq(range->vendor, signature->vendor)
               : signature_parse_number(signature->vendor, &number) && number == range->vendor_number;
}

Tristate cpu_range_contains(const CpuRange *range, const Signature *signature) {
    const int numbers[] = {signature->family, signature->model, signature->stepping};
    Tristate answer = TRISTATE_YES;

    if (!signature->vendor[0])
        return TRISTATE_UNKNOWN;
    for (size_t i = 0; i < ELEMENTS(numbers); i++) {
        const NumberRange *wanted = &range->numbers[i];
        if (numbers[i] < 0 && (wanted->first > 0 || wanted->last < SIGNATURE_NUMBER_LIMIT))
            answer = TRISTATE_UNKNOWN;
        else if (numbers[i] >= 0 && (numbers[i] < wanted->first || numbers[i] > wanted->last))
            return TRISTATE_NO;
    }
    return cpu_range_has_vendor(range, signature) ? answer : TRISTATE_NO;
}
