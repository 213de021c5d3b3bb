#include <stdio.h>

#include "cli/cli.h"

/* In a form that reads back the same. */
static void print_key(const char *key, Json *value) {
    const char *text = or_empty(json_object_get_string(value)),
               *quote = strpbrk(text, "#;\"'") ? (strchr(text, '"') ? "'" : "\"") : "";

    if (json_object_is_type(value, json_type_boolean))
        text = json_object_get_boolean(value) ? "yes" : "no";
    printf("%s =%s%s%s%s\n", key, text[0] ? " " : "", quote, text, quote);
}

static void print_sections(Json *settings, Json *waivers) {
    json_object_object_foreach (settings, section, keys) {
        printf("[%s]\n", section);
        json_object_object_foreach (keys, key, value)
            print_key(key, value);
    }
    JSON_FOREACH (waiver, waivers) {
        printf("[waiver %s]\n", json_get_string(waiver, "name"));
        json_object_object_foreach (waiver, key, value)
            if (value && !streq(key, "name"))
                print_key(key, value);
    }
}

int verb_config(const Invocation *invocation) {
    AUTO_JSON Json *settings = json_new_object(), *document = json_new_document();
    AUTO_STRINGS Strings problems = {0};
    AUTO_CONFIG Config config;

    config_load(or_else(operand(invocation, 0), invocation->options[OPTION_CONFIG]), &config, &problems);
    if (problems.count > 0)
        return fail_on_problems(&problems);
    config_to_json(&config, settings);
    config_to_json(&config, document);
    waivers_to_json(&config.policy, NULL, json_put_array(document, "waivers"));
    if (invocation->options[OPTION_JSON])
        print_json(TAKE(document));
    else
        print_sections(settings, json_get(document, "waivers"));
    return EXIT_SUCCESS;
}
