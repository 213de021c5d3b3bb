#include <stdio.h>

#include "assess/examples.h"
#include "cli/cli.h"

/* In a form that reads back the same. */
static void print_key(const char *key, const char *value) {
    const char *text = or_empty(value),
               *quote = strpbrk(text, "#;\"'") ? (strchr(text, '"') ? "'" : "\"") : "";

    printf("%s =%s%s%s%s\n", key, text[0] ? " " : "", quote, text, quote);
}

static void print_config(const ConfigValues *values, const Waivers *waivers) {
    const char *section = NULL;

    FOREACH (value, values) {
        if (!streq(section, value->section))
            printf("[%s]\n", section = value->section);
        print_key(value->key, value->text);
    }
    FOREACH (waiver, waivers) {
        printf("[waiver %s]\n", waiver->name);
        print_key("reason", waiver->reason);
        if (waiver->cpu.vendor[0])
            print_key("cpu", signature_format(&waiver->cpu).text);
        if (waiver->until_s != 0)
            print_key("until", date_format(waiver->until_s).text);
    }
}

static Json *config_to_json(const ConfigValues *values, const Policy *policy) {
    Json *document = json_new_document();

    FOREACH (value, values) {
        Json *section = json_get(document, value->section);
        section = section ? section : json_put_object(document, value->section);
        if (value->flag != TRISTATE_UNKNOWN)
            json_put_tristate(section, value->key, value->flag);
        else
            json_put_string(section, value->key, value->text);
    }
    waivers_to_json(policy, NULL, json_put_array(document, "waivers"));
    return document;
}

int verb_config(const Invocation *invocation) {
    const char *path = or_else(operand(invocation, 0), invocation->options[OPTION_CONFIG]);
    AUTO_STRINGS Strings problems = {0};
    AUTO_KNOWLEDGE Knowledge *knowledge = load_knowledge(path, &problems);
    CLEANUP(config_values_clear) ConfigValues values = {0};
    AUTO_CONFIG Config config;

    examples_check(knowledge, &problems);
    config_load(path, invocation->options[OPTION_ROOT], knowledge, &config, &problems);
    if (problems.count > 0)
        return fail_on_problems(&problems);

    config_values(&config, &values);
    if (invocation->options[OPTION_JSON])
        print_json(config_to_json(&values, &config.policy));
    else
        print_config(&values, &config.policy.waivers);
    return EXIT_SUCCESS;
}
