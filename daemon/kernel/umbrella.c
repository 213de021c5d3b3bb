#include "kernel/umbrella.h"

/* In the order of the bits of Vector. */
static const char *const vector_words[VECTOR_COUNT] = {"no_user_kernel", "no_user_user", "no_guest_host",
                                                       "no_guest_guest", "no_cross_thread"};

/* What follows the opening word, which is matched by its beginning and may be left out. */
static const char *after_opening(const char *value) {
    static const char *const openings[] = {"auto,nosmt", "auto", "off"};

    FOREACH_ROW (opening, openings)
        if (starts_with(value, *opening))
            return value + strlen(*opening);
    return value;
}

static void take_opening(Umbrella *umbrella, const Parameter *parameter, bool remembers) {
    const bool off = starts_with(parameter->value, "off");

    if (!remembers)
        *umbrella = (Umbrella){.by = off && umbrella->off ? umbrella->by : NULL, .off = umbrella->off};
    if (!off || !umbrella->off)
        umbrella->by = parameter;
    umbrella->off = off;
    for (size_t i = 0; off && i < VECTOR_COUNT; i++)
        umbrella->closed_by[i] = umbrella->by;
    if (off)
        umbrella->nosmt = NULL;
}

/* Reads up to the first word that is not a vector. An umbrella of NULL only checks. */
static bool take_vectors(Umbrella *umbrella, const Parameter *parameter, const char *list) {
    AUTO_FREE char *copy = string_copy(list);

    for (char *rest = copy; rest;) {
        const int index = NAME_LOOKUP(vector_words, strsep(&rest, ","));
        if (index < 0)
            return false;
        if (umbrella && !umbrella->closed_by[index])
            umbrella->closed_by[index] = parameter;
        if (umbrella && 1U << index == VECTOR_CROSS_THREAD)
            umbrella->nosmt = NULL;
    }
    return true;
}

UmbrellaSyntax umbrella_add(Umbrella *umbrella, const Parameter *parameter, int version, bool has_vectors) {
    const char *rest = after_opening(parameter->value);
    const bool has_opening = rest != parameter->value, is_plain = has_opening && !*rest;
    const bool is_list = *rest == ',' && take_vectors(NULL, parameter, rest + 1);
    const bool new_parser = version >= VECTORS_SINCE;

    /* The newer parser never opens a vector again: "off" followed by "auto" leaves x86 unprotected. */
    if (has_opening && (is_plain || new_parser))
        take_opening(umbrella, parameter, new_parser && has_vectors);
    /* It looks at the opening word in force, even where this value has none. */
    if (umbrella->by && starts_with(umbrella->by->value, "auto,nosmt")) {
        umbrella->nosmt = umbrella->by;
        umbrella->closed_by[VECTOR_COUNT - 1] = NULL;
    }
    if (*rest == ',' && new_parser && has_vectors)
        take_vectors(umbrella, parameter, rest + 1);

    if (is_plain || (is_list && new_parser && has_vectors))
        return UMBRELLA_TAKEN;
    if (is_list)
        return UMBRELLA_TOO_NEW;
    return take_vectors(NULL, parameter, parameter->value) ? UMBRELLA_NEEDS_COMMA : UMBRELLA_UNKNOWN;
}

const Parameter *umbrella_closer(const Umbrella *umbrella, unsigned vectors) {
    const Parameter *last = NULL;

    for (size_t i = 0; i < VECTOR_COUNT; i++) {
        if (!(vectors & 1U << i))
            continue;
        if (!umbrella->closed_by[i])
            return NULL;
        if (!last || umbrella->closed_by[i] > last)
            last = umbrella->closed_by[i];
    }
    return last;
}

static const Parameter *last_closer(const Umbrella *umbrella) {
    const Parameter *last = NULL;

    FOREACH_ROW (closer, umbrella->closed_by)
        if (*closer && (!last || *closer > last))
            last = *closer;
    return last;
}

Level umbrella_level(const Umbrella *umbrella) {
    if (umbrella_closer(umbrella, VECTOR_ANY))
        return LEVEL_OFF;
    if (last_closer(umbrella))
        return LEVEL_NARROW;
    return umbrella->by ? LEVEL_FULL : LEVEL_UNKNOWN;
}

const Parameter *umbrella_decider(const Umbrella *umbrella) {
    if (last_closer(umbrella))
        return last_closer(umbrella);
    return umbrella->nosmt ? umbrella->nosmt : umbrella->by;
}
