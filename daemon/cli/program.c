/* Reads the command line and hands over to a verb. */
#include <getopt.h>
#include <stdio.h>

#include "base/ini.h"
#include "build_config.h"
#include "cli/program.h"
#include "cli/verbs.h"

#define FIRST_OPTION 256

/* Goes on after a mistake, since the verb decides how to fail. Returns where the words after "--" begin. */
static int read_options(int argc, char **argv, Invocation *invocation, Error *error) {
    struct option options[OPTION_COUNT + 1] = {0};

    for (Option option = 0; option < OPTION_COUNT; option++)
        options[option] = (struct option){option_infos[option].name,
                                          option_infos[option].value ? required_argument : no_argument, NULL,
                                          FIRST_OPTION + (int)option};
    opterr = 0;
    for (int code = 0; (code = getopt_long(argc, argv, "-:h", options, NULL)) != -1;) {
        if (code == 1)
            strings_add(&invocation->operands, optarg);
        else if (code == 'h')
            invocation->options[OPTION_HELP] = "";
        else if (code == FIRST_OPTION + OPTION_WITH && invocation->options[OPTION_WITH])
            error_describe(error,
                           "give '--with' once, with all the parameters in quotes: --with 'nopti mds=off'");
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
    for (const Verb *verb = verbs; verb->name; verb++) {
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

/* A flaw's name may have several words, and people do not quote it. */
static void join_operands(Invocation *invocation) {
    char *name = strings_join(&invocation->operands, " ");

    strings_clear(&invocation->operands);
    strings_add_owned(&invocation->operands, name);
}

static void check_usage(const Verb *verb, const Invocation *invocation, Error *error) {
    for (Option option = OPTION_VERSION + 1; option < OPTION_COUNT; option++)
        if (invocation->options[option] && !(verb->own_options & TAKES(option)))
            error_describe(error, "'%s' has no option --%s", verb->name, option_infos[option].name);
    if (invocation->operands.count < verb->least_operands || invocation->operands.count > verb->most_operands)
        error_describe(error, "usage: mitaudit %s %s", verb->name, verb->usage);
}

static int run(int argc, char **argv, bool *ret_is_check) {
    Invocation invocation = {.argv = argv};
    Error error = {""};

    const int rest = read_options(argc, argv, &invocation, &error);
    const size_t words = invocation.operands.count;
    const Verb *verb = take_verb(&invocation, &error);
    const bool names_verb = invocation.operands.count < words && verb->summary;
    if (verb->run == verb_cost && streq(argv[rest - 1], "--"))
        invocation.command = argv + rest;
    for (int i = rest; !invocation.command && i < argc; i++)
        strings_add(&invocation.operands, argv[i]);
    if ((verb->run == verb_status || verb->run == verb_ack) && invocation.operands.count > 1)
        join_operands(&invocation);
    if (!error.text[0])
        check_usage(verb, &invocation, &error);

    int status = EXIT_SUCCESS;
    *ret_is_check = verb->run == verb_check;
    if (invocation.options[OPTION_HELP] && names_verb)
        print_verb_help(verb);
    else if (invocation.options[OPTION_HELP])
        print_help();
    else if (invocation.options[OPTION_VERSION])
        puts("mitaudit " MITAUDIT_VERSION);
    else if (error.text[0] && *ret_is_check)
        status = check_cannot_tell(&invocation, error.text);
    else if (error.text[0])
        status = fail("%s (see 'mitaudit %s%s--help')", error.text, names_verb ? verb->name : "",
                      names_verb ? " " : "");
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
