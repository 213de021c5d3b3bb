/* Which CPU this is, from /proc/cpuinfo. */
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

typedef struct Cpu {
    Signature signature;
    Architecture architecture;
    char name[128];
    int64_t microcode; /* the lowest of all cores; -1 if not known */
    Tristate smt;
    char smt_control[24];
    Tristate avx;
    bool hypervisor;
    bool hybrid;
} Cpu;

#define CPU_UNKNOWN ((Cpu){.signature = SIGNATURE_ANY, .microcode = -1})

/* Takes the text apart in place. */
void cpu_parse_cpuinfo(char *cpuinfo, Cpu *cpu);

/* False only if both are known and differ. */
bool cpu_may_be_same(const Cpu *a, const Cpu *b);

/* "Intel Core i7-7700K", without marks and clock speed. */
char *cpu_short_name(const Cpu *cpu);

typedef struct ShortText {
    char text[72];
} ShortText;

ShortText microcode_format(int64_t revision); /* empty if not known */

/* "GenuineIntel 6/94/3". The numbers may be left out from the right. */
ShortText signature_format(const Signature *signature);
int signature_parse(const char *string, Signature *ret, Error *error);
bool signature_matches(const Signature *pattern, const Signature *signature);
