/* One file of conf/flaws. docs/flaws.md describes each section and key. */
#pragma once

#include "knowledge/mechanisms.h"
#include "knowledge/signature.h"

#define KERNEL_VERSION_OF(major, minor, patch) ((major)*1000000 + (minor)*1000 + (patch))

/* 0 if the release does not begin with a version. Vendors backport freely, so a version only decides
 * where no status line can. */
int kernel_version(const char *release);

typedef enum Verdict {
    VERDICT_NOT_AFFECTED,
    VERDICT_MITIGATED,
    VERDICT_PARTIAL,
    VERDICT_VULNERABLE,
    VERDICT_UNKNOWN,
    VERDICT_COUNT,
} Verdict;

extern const char *const verdict_names[VERDICT_COUNT];

/* Only mitigated, partial and vulnerable rank; with any other verdict it is false. */
bool verdict_is_worse(Verdict verdict, Verdict than);

typedef enum Remedy {
    REMEDY_PARAMETER,
    REMEDY_SETTING,
    REMEDY_MICROCODE,
    REMEDY_KERNEL,
    REMEDY_NONE,
    REMEDY_REBOOT,
    REMEDY_FIRMWARE,
    REMEDY_COUNT,
} Remedy;

extern const char *const remedy_names[REMEDY_COUNT];

/* How far a protection goes: as a line shows it, as a parameter asks for it, and as the kernel decides it.
 * From LEVEL_OFF upwards, more is safer. Those before it do not rank. */
typedef enum Level {
    LEVEL_UNKNOWN, /* the line cannot tell just now, or no parameter says */
    LEVEL_UNAFFECTED,
    LEVEL_ABSENT, /* this kernel does not know the protection */
    LEVEL_OFF,
    LEVEL_ATTEMPTED, /* runs, but is known not to be enough */
    LEVEL_NARROW,    /* on request, or at one boundary */
    LEVEL_FULL,
} Level;

static inline bool level_is_running(Level level) {
    return level >= LEVEL_NARROW;
}

typedef enum Trait {
    TRAIT_GAP = 1 << 0,    /* the line names this as open */
    TRAIT_MINOR = 1 << 1,  /* kernels add and drop it as a matter of method */
    TRAIT_CREDIT = 1 << 2, /* credits a technique that runs anyway */
    TRAIT_KVM = 1 << 3,    /* shows only while KVM is in use */
    TRAIT_HAZARD = 1 << 4, /* its absence is the safe state */
    TRAIT_NO_MICROCODE = 1 << 5,
    TRAIT_CLOSES_SMT = 1 << 6, /* leaves a sibling thread nothing to see */
    TRAIT_PARTIAL = 1 << 7,    /* partial, however the line begins */
    TRAIT_FIXED = 1 << 8,      /* survives mitigations=off */
    TRAIT_UNNAMED = 1 << 9,    /* some technique runs, but the line does not say which */
    TRAIT_FOREIGN = 1 << 10,   /* no flaw file has the phrase */
} Trait;

/* The attack vectors of Linux 6.17. A protection stays on while any of its vectors is. */
typedef enum Vector {
    VECTOR_USER_KERNEL = 1 << 0,
    VECTOR_USER_USER = 1 << 1,
    VECTOR_GUEST_HOST = 1 << 2,
    VECTOR_GUEST_GUEST = 1 << 3,
    VECTOR_ANY = (1 << 4) - 1,
} Vector;

/* The part that every line has: its opening clause. */
#define PART_MAIN "main"

typedef struct Flaw Flaw;
typedef struct BuildRule BuildRule;

/* What every section but [flaw] begins with. */
typedef struct Heading {
    char *name;
    unsigned line_number;
} Heading;

typedef struct StatedMechanisms {
    bool stated;
    MechanismSet set;
} StatedMechanisms;

/* One value for some CPUs, written "VALUE for CPU". */
typedef struct CpuValue {
    CpuRange cpus;
    int64_t value; /* a microcode revision, or a month as YYYYMM */
} CpuValue;

typedef LIST(CpuValue) CpuValues;
typedef LIST(int) Versions;

/* The kernels that have something, by upstream's numbers. */
typedef struct Kernels {
    Versions stable; /* each stands for itself and the rest of its branch */
    int from;        /* this and all later ones; 0 if none is known */
} Kernels;

typedef struct PartInfo {
    Heading heading;
    Strings aliases;
    Strings cves;
    CpuRanges unaffected;
    bool covers_line; /* while it is open, the line's other gaps follow from it */
    bool follows_smt;
    StatedMechanisms mechanisms;
    char *when_open; /* a sentence */
    char *when_lost; /* these three complete "FLAW is ..." */
    char *when_added;
    char *when_dropped;
    char *switched_by; /* what opens it at run time */
} PartInfo;

/* Its heading is the kernel's words. Case and punctuation do not count. */
typedef struct Phrase {
    Heading heading;
    char *same_as;
    char *part; /* NULL: it only adds its traits to the line */
    char *technique;
    Level level;
    unsigned traits;
    StatedMechanisms mechanisms;
    char *example;
    Verdict example_verdict;
    char *outdated; /* what to do, if later kernels call this technique insufficient */
} Phrase;

/* An index into Knowledge's protections. */
typedef unsigned ProtectionId;

/* Something that boot parameters switch. */
typedef struct Protection {
    Heading heading;
    const Flaw *flaw; /* in whose line it shows; NULL if in no single one */
    char *part;
    Strings further_parts; /* that move with it */
    unsigned vectors;      /* 0: mitigations= leaves it alone */
    char *follows;         /* the protection whose switching off takes it along */
    ProtectionId follows_id;
    bool indirect;                   /* the line need not show whether the parameter took */
    const BuildRule *default_option; /* without which it is off unless a parameter asks for it */
} Protection;

#define SQUEEZED_NAME_BYTES 48

typedef struct ParameterInfo {
    Heading heading;
    char squeezed_name[SQUEEZED_NAME_BYTES]; /* each word of a command line is held against it */
    char *protection;
    ProtectionId protection_id;
    unsigned architectures; /* bits of Architecture */
    Level alone;            /* what it means without a value; LEVEL_UNKNOWN if it needs one */
    Level any_value;
    Strings off;
    Strings narrow;
    Strings on;
    Strings additions;      /* it takes a list, in which these values only add to another */
    int since;              /* the first version that has it, where no status line tells */
    int early_until;        /* before this version, x86 reads it with its simpler early parser */
    bool beats_valued_form; /* wins wherever it stands */
    bool yields;            /* to any other parameter for its protection */
    char *example;
    char *example_line;
} ParameterInfo;

/* What one value of a parameter brings about. Its heading is "NAME=VALUE". */
typedef struct ValueInfo {
    Heading heading;
    char *same_as; /* another value of that parameter */
    char *runs;    /* the technique that then runs, although the line goes on naming another */
    bool stops_smt;
    char *caveat;   /* with one, `cost` may offer it as a cheaper technique */
    char *may_need; /* further parameters, without which some kernels pass it over */
} ValueInfo;

/* Its heading is a Kconfig name without "CONFIG_". */
struct BuildRule {
    Heading heading;
    Strings other_names;
    char *protection;
    ProtectionId protection_id;
    bool sets_default_only; /* otherwise the code is missing without it */
    char *switched_on_by;   /* the parameter that makes up for it, if it only sets the default */
};

typedef struct CpuGroup {
    Heading heading;
    CpuRanges cpus;
    char *needs_flag;
    bool needs_hybrid;
    bool certain;    /* nothing exempts these CPUs, so a kernel that says "Not affected" is out of date */
    Kernels kernels; /* those that list them */
} CpuGroup;

typedef LIST(CpuGroup) CpuGroups;

/* A known reason for an open part of the line, and what to do about it. */
typedef struct Gap {
    Heading heading;
    char *part;
    unsigned architectures;
    bool only_with_kvm; /* only where the line speaks of KVM */
    bool harmless;      /* it is no finding */
    Remedy remedy;
    char *problem;
    char *action;
} Gap;

/* One thing that closes a flaw without a status file, and the ways in which to see it. */
typedef struct Fix {
    Heading heading;
    Remedy remedy;
    CpuRanges cpus;      /* to which it is limited, if any */
    CpuValues revisions; /* the first that has it */
    bool proves_only;    /* an older revision does not show it to be missing */
    char *flag;
    char *hidden_flag;
    char *bug;
    char *build_option;
    char *same_microcode_as; /* a flaw that has a file */
    char *protection;
    ProtectionId protection_id;
    bool smt_off;
    Kernels kernels;
    bool leaves_smt_open;
    char *when_unknown;
} Fix;

/* A CVE that hides behind the flaw's line: the line reads the same with and without its fix. */
typedef struct HiddenCve {
    Heading heading;
    char *effect;
    Kernels kernels;
} HiddenCve;

struct Flaw {
    char *name; /* of the file here, and of the kernel's */
    char *path;
    bool is_built_in; /* it is static, and owns nothing */
    char *title;
    Strings aliases;
    Strings cves;
    char *effect; /* what it lets someone do */
    char *fix;
    Strings sources;
    unsigned architectures;
    bool has_file;
    bool about_microcode;        /* the line judges the microcode's revision, and nothing else */
    bool needs_privilege;        /* root or physical access, so it is never a finding */
    char *without_microcode;     /* a way round missing microcode */
    int64_t no_microcode_before; /* as YYYYMM: no older microcode has the fix */
    CpuValues last_microcode;    /* the month of the last, for CPUs that get no more */
    Strings cpu_flags;           /* to keep in a snapshot */
    Strings build_options;       /* to keep of a configuration, besides those of any [build] */

    CpuGroups affected; /* only where the model alone decides */
    CpuGroups unaffected;
    CpuGroups unfixable; /* no microcode for it was released */
    LIST(PartInfo) parts;
    LIST(Phrase) phrases;
    LIST(Protection) protections;
    LIST(ParameterInfo) parameters;
    LIST(ValueInfo) values;
    LIST(BuildRule) builds;
    LIST(Gap) gaps;
    LIST(Fix) fixes;
    LIST(HiddenCve) hidden;
};

/* The file that holds what the flaws share. */
#define FLAW_COMMON "common"

/* These look in the one file only. The flaw may be NULL, which has nothing. */
const PartInfo *flaw_part(const Flaw *flaw, const char *name);
const Phrase *flaw_phrase_of_technique(const Flaw *flaw, const char *part, const char *technique);

/* Only one with a meaning of its own. */
const Phrase *flaw_phrase(const Flaw *flaw, const char *words);

/* The first of its aliases or CVEs, under which people ask for it. */
const char *part_common_name(const PartInfo *part);

static inline bool kernels_are_named(const Kernels *kernels) {
    return kernels->stable.count > 0 || kernels->from > 0;
}

bool kernels_include(const Kernels *kernels, int version);
/* "6.1.169, 6.12.82, or 7.1 and later", without the versions up to this one. */
char *kernels_format(const Kernels *kernels, int newer_than);

/* Hyphens and underscores are the same in a parameter's name. */
bool parameter_names_equal(const char *a, const char *b);
/* LEVEL_UNKNOWN if the kernel does not know the value. */
Level parameter_level(const ParameterInfo *info, const char *value);
