/* How CPUs are named: by architecture, vendor, family, model and stepping. */
#pragma once

#include "base/error.h"
#include "base/text.h"

typedef enum Architecture {
    ARCHITECTURE_UNKNOWN,
    ARCHITECTURE_X86,
    ARCHITECTURE_ARM,
    ARCHITECTURE_POWERPC,
    ARCHITECTURE_S390,
    ARCHITECTURE_RISCV,
    ARCHITECTURE_COUNT,
} Architecture;

extern const char *const architecture_names[ARCHITECTURE_COUNT];

#define VENDOR_INTEL "GenuineIntel"
#define VENDOR_AMD "AuthenticAMD"
#define VENDOR_HYGON "HygonGenuine"

/* A number of -1 is not known; in a pattern it matches any. */
typedef struct Signature {
    char vendor[32];
    int family;
    int model;
    int stepping;
} Signature;

#define SIGNATURE_ANY ((Signature){.family = -1, .model = -1, .stepping = -1})

/* "GenuineIntel 6/94/3". The numbers may be left out from the right. */
ShortText signature_format(const Signature *signature);
int signature_parse(const char *string, Signature *ret, Error *error);
bool signature_matches(const Signature *pattern, const Signature *signature);

/* A decimal or 0x-prefixed family, model or stepping. */
bool signature_parse_number(const char *string, int *ret);

#define SIGNATURE_NUMBER_LIMIT 0xffff

typedef struct NumberRange {
    int first;
    int last;
} NumberRange;

/* A signature whose numbers may be ranges: "AuthenticAMD 0x17/0x30-0x4f". */
typedef struct CpuRange {
    const char *vendor; /* NULL: the vendor is a number, as on Arm and RISC-V */
    int vendor_number;
    NumberRange numbers[3]; /* family, model, stepping */
} CpuRange;

typedef LIST(CpuRange) CpuRanges;

int cpu_range_parse(const char *string, CpuRange *ret, Error *error);
bool cpu_range_has_vendor(const CpuRange *range, const Signature *signature);
/* Unknown where the signature lacks a number that would decide. */
Tristate cpu_range_contains(const CpuRange *range, const Signature *signature);
