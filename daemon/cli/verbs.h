/* The verbs and options, each with its help. */
#pragma once

#include "cli/cli.h"

#define TAKES(option) (1U << (option))

typedef struct OptionInfo {
    const char *name;
    const char *value; /* what to call it in the help; NULL for a flag */
    const char *help;
} OptionInfo;

extern const OptionInfo option_infos[OPTION_COUNT];

typedef struct Verb {
    const char *name;
    int (*run)(const Invocation *invocation);
    size_t least_operands;
    size_t most_operands;
    unsigned own_options;
    const char *usage;
    const char *summary;     /* NULL: for the units only */
    const char *description; /* lines of at most 80 columns */
    const char *examples[5];
    const char *exit_status; /* NULL: 0, or 2 for trouble */
    bool is_rare;            /* these come last in the help */
    const char *page;        /* in docs/ */
} Verb;

/* The first is the default. A verb without a name ends the list. */
extern const Verb verbs[];

void print_help(void);
void print_verb_help(const Verb *verb);
