/* Reads the command line and hands over to a verb. */
#include <getopt.h>
#include <stdio.h>

#include "base/ini.h"
#include "build_config.h"
#include "cli/cli.h"
#include "cli/program.h"

#define FIRST_OPTION 256
#define TAKES(option) (1U << (option))

static const struct option options[OPTION_COUNT + 1] = {
    {"json", no_argument, NULL, FIRST_OPTION + OPTION_JSON},
    {"config", required_argument, NULL, FIRST_OPTION + OPTION_CONFIG},
    {"state-dir", required_argument, NULL, FIRST_OPTION + OPTION_STATE_DIR},
    {"root", required_argument, NULL, FIRST_OPTION + OPTION_ROOT},
    {"help", no_argument, NULL, FIRST_OPTION + OPTION_HELP},
    {"version", no_argument, NULL, FIRST_OPTION + OPTION_VERSION},
    {"prometheus", no_argument, NULL, FIRST_OPTION + OPTION_PROMETHEUS},
    {"since", required_argument, NULL, FIRST_OPTION + OPTION_SINCE},
    {"reason", required_argument, NULL, FIRST_OPTION + OPTION_REASON},
    {"flaw", required_argument, NULL, FIRST_OPTION + OPTION_FLAW},
    {"html", required_argument, NULL, FIRST_OPTION + OPTION_HTML},
    {"csv", required_argument, NULL, FIRST_OPTION + OPTION_CSV},
    {"silent-after", required_argument, NULL, FIRST_OPTION + OPTION_SILENT_AFTER},
    {"once", no_argument, NULL, FIRST_OPTION + OPTION_ONCE},
};

typedef struct Verb {
    const char *name;
    int (*run)(const Invocation *invocation);
    size_t least_operands;
    size_t most_operands;
    unsigned own_options;
    const char *usage;
    const char *summary; /* NULL: for the units only */
} Verb;

static const Verb verbs[] = {
    {"status", verb_status, 0, 1, TAKES(OPTION_PROMETHEUS), "[FLAW] [--prometheus]",
     "verdicts, alerts and cost; FLAW explains one"},
    {"diff", verb_diff, 2, 2, 0, "A B", "compare two roots or saved 'status --json' files"},
    {"check", verb_check, 0, 0, 0, "", "policy and open alerts, as a Nagios plugin"},
    {"history", verb_history, 0, 0, TAKES(OPTION_SINCE), "[--since DATE]",
     "what has happened on this machine"},
    {"ack", verb_ack, 0, 1, TAKES(OPTION_REASON), "[ID | FLAW] [--reason TEXT]",
     "close open alerts; all of them if none is named"},
    {"config", verb_config, 0, 1, 0, "[FILE]", "check the configuration and print what is in force"},
    {"probe", verb_probe, 0, 0, 0, "", "time one round now"},
    {"cost", verb_cost, 0, 0, 0, "[-- COMMAND]", "cost by workload and mechanism, or for one command"},
    {"baseline", verb_baseline, 0, 2, 0, "list | show [NAME] | export",
     "the measurements that estimates rest on"},
    {"next-boot", verb_next_boot, 0, 0, 0, "", "what the next boot will change"},
    {"fleet", verb_fleet, 1, SIZE_MAX,
     TAKES(OPTION_FLAW) | TAKES(OPTION_HTML) | TAKES(OPTION_CSV) | TAKES(OPTION_SILENT_AFTER), "PATH...",
     "many hosts' journals or 'status --json' files"},
    {"daemon", verb_daemon, 0, 0, TAKES(OPTION_ONCE), "[--once]",
     "the service; --once audits, probes and exits"},
    {"helper", verb_helper, 1, 1, 0, "JOB"},
};

static int print_help(void) {
    puts("Usage: mitaudit [OPTION...] [VERB]\n\nAudits a machine's protection against CPU flaws, and what it "
         "costs. The default verb is status.\n");
    FOREACH_ROW (verb, verbs)
        if (verb->summary)
            printf("  %s %-*s %s\n", verb->name, 37 - (int)strlen(verb->name), verb->usage, verb->summary);
    puts("\nOptions:\n"
         "  --json                   print JSON\n"
         "  --config FILE            in place of " MITAUDIT_CONFIG_FILE "\n"
         "  --state-dir DIR          in place of " MITAUDIT_STATE_DIR "\n"
         "  --root DIR               read a captured machine below DIR\n"
         "  --help, --version\n"
         "\nFor fleet:\n"
         "  --flaw NAME              list the hosts that are open to one flaw or CVE\n"
         "  --html FILE, --csv FILE  write a page or a table; - is standard output\n"
         "  --silent-after DURATION  when a host counts as silent (3d)\n"
         "\nSee mitaudit(8) and mitaudit.conf(5).");
    return EXIT_SUCCESS;
}

/* Goes on after a mistake, since the verb decides how to fail. Returns where the words after "--" begin. */
static int read_options(int argc, char **argv, Invocation *invocation, Error *error) {
    opterr = 0;
    for (int code = 0; (code = getopt_long(argc, argv, "-:h", options, NULL)) != -1;) {
        if (code == 1)
            strings_add(&invocation->operands, optarg);
        else if (code == 'h')
            invocation->options[OPTION_HELP] = "";
        else if (code >= FIRST_OPTION && (!optarg || *optarg || code == FIRST_OPTION + OPTION_REASON))
            invocation->options[code - FIRST_OPTION] = or_empty(optarg);
        else if (!error->text[0] && code >= FIRST_OPTION)
            error_describe(error, "the option '--%s' needs a value", options[code - FIRST_OPTION].name);
        else if (!error->text[0] && code == '?' && optopt > 0 && optopt < FIRST_OPTION)
            error_describe(error, "unknown option '-%c'", optopt);
        else if (!error->text[0])
            error_describe(error, code == ':' ? "the option '%s' needs a value" : "unknown option '%s'",
                           argv[optind - 1]);
    }
    return optind;
}

static bool names_a_flaw(const Invocation *invocation) {
    AUTO_STRINGS Strings problems = {0}; /* the verb reports them */
    AUTO_KNOWLEDGE Knowledge *knowledge = load_knowledge(invocation->options[OPTION_CONFIG], &problems);

    return knowledge_find(knowledge, operand(invocation, 0)).flaw != NULL;
}

static const Verb *take_verb(Invocation *invocation, Error *error) {
    AUTO_TEXT Text names = {0};
    Error unknown;

    if (invocation->operands.count == 0)
        return verbs;
    FOREACH_ROW (verb, verbs) {
        if (streq(verb->name, operand(invocation, 0))) {
            free(invocation->operands.items[0]);
            LIST_REMOVE(&invocation->operands, 0);
            return verb;
        }
        if (verb->summary)
            text_add(&names, "%s%s", names.length > 0 ? " " : "", verb->name);
    }
    if (!names_a_flaw(invocation))
        ini_unknown(error->text[0] ? &unknown : error, "verb", operand(invocation, 0), names.data);
    return verbs;
}

static void check_usage(const Verb *verb, const Invocation *invocation, Error *error) {
    for (Option option = OPTION_VERSION + 1; option < OPTION_COUNT; option++)
        if (invocation->options[option] && !(verb->own_options & TAKES(option)))
            error_describe(error, "'%s' has no option --%s", verb->name, options[option].name);
    if (invocation->operands.count < verb->least_operands || invocation->operands.count > verb->most_operands)
        error_describe(error, "usage: mitaudit %s %s", verb->name, verb->usage);
}

static int run(int argc, char **argv, bool *ret_is_check) {
    Invocation invocation = {0};
    Error error = {""};

    const int rest = read_options(argc, argv, &invocation, &error);
    const Verb *verb = take_verb(&invocation, &error);
    if (verb->run == verb_cost && streq(argv[rest - 1], "--"))
        invocation.command = argv + rest;
    for (int i = rest; !invocation.command && i < argc; i++)
        strings_add(&invocation.operands, argv[i]);
    if (!error.text[0])
        check_usage(verb, &invocation, &error);

    int status = EXIT_SUCCESS;
    *ret_is_check = verb->run == verb_check;
    if (invocation.options[OPTION_HELP])
        status = print_help();
    else if (invocation.options[OPTION_VERSION])
        puts("mitaudit " MITAUDIT_VERSION);
    else if (error.text[0] && *ret_is_check)
        status = check_cannot_tell(&invocation, error.text);
    else if (error.text[0])
        status = fail("%s (see 'mitaudit --help')", error.text);
    else
        status = verb->run(&invocation);
    strings_clear(&invocation.operands);
    return status;
}

int cli_run(int argc, char **argv) {
    bool is_check = false;
    const int status = run(argc, argv, &is_check);

    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    fail("cannot write the output: %s", strerror(errno));
    return is_check ? EXIT_CHECK_UNKNOWN : EXIT_TROUBLE;
}
