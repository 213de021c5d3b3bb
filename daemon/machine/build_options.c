#include "machine/build_options.h"

void build_options_clear(BuildOptions *build) {
    LIST_CLEAR(&build->options);
    build->installed = false;
}

void build_options_add(BuildOptions *build, const char *name, bool on) {
    if (build->options.count == BUILD_OPTION_LIMIT)
        return;
    BuildOption *option = LIST_ADD(&build->options);
    STRING_SET(option->name, name);
    option->on = on;
}

Tristate build_option(const BuildOptions *build, const char *name) {
    FOREACH (option, &build->options)
        if (streq(option->name, name))
            return option->on ? TRISTATE_YES : TRISTATE_NO;
    return TRISTATE_UNKNOWN;
}

Tristate build_options_have(const BuildOptions *build, const BuildRule *rule) {
    Tristate built = TRISTATE_UNKNOWN;

    FOREACH (option, &build->options)
        if (built != TRISTATE_YES && build_rule_has_name(rule, option->name))
            built = option->on ? TRISTATE_YES : TRISTATE_NO;
    return built;
}

bool build_options_equal(const BuildOptions *a, const BuildOptions *b) {
    for (size_t i = 0; a->options.count == b->options.count && i < a->options.count; i++)
        if (!streq(a->options.items[i].name, b->options.items[i].name) ||
            a->options.items[i].on != b->options.items[i].on)
            return false;
    return a->installed == b->installed && a->options.count == b->options.count;
}

void build_options_to_json(const BuildOptions *build, Json *object, const char *key) {
    Json *array = build->installed ? json_put_array(object, key) : NULL;

    FOREACH (option, &build->options) {
        AUTO_FREE char *line = string_format("%s=%c", option->name, option->on ? 'y' : 'n');
        if (array)
            json_append_string(array, line);
    }
}

void build_options_from_json(Json *object, const char *key, BuildOptions *build) {
    build->installed = json_get(object, key) != NULL;
    JSON_FOREACH (item, json_get(object, key)) {
        const char *line = or_empty(json_as_string(item));
        AUTO_FREE char *name = string_until(line, "=");
        build_options_add(build, name, ends_with(line, "=y"));
    }
}
