#include "state/unknown_keys.h"

/* The items of a list come and go, so each is found again by these. */
static const char *const identifying_keys[] = {"id",    "key",   "name", "flaw",   "kind",
                                               "event", "start", "time", "waiver", "fields"};

static Json *find_twin(Json *array, Json *wanted) {
    JSON_FOREACH (item, array) {
        bool is_twin = json_object_is_type(item, json_type_object);
        FOREACH_ROW (key, identifying_keys)
            is_twin &=
                !json_get(item, *key) || json_object_equal(json_get(item, *key), json_get(wanted, *key));
        if (is_twin)
            return item;
    }
    return NULL;
}

static Json *unknown_in_items(Json *stored, Json *known) {
    Json *found = NULL;

    JSON_FOREACH (item, stored) {
        Json *unknown = unknown_keys_find(item, find_twin(known, item));
        if (!unknown)
            continue;
        FOREACH_ROW (key, identifying_keys)
            if (json_get(item, *key))
                json_put(unknown, *key, json_object_get(json_get(item, *key)));
        found = found ? found : allocated(json_object_new_array());
        json_append(found, unknown);
    }
    return found;
}

Json *unknown_keys_find(Json *stored, Json *known) {
    Json *found = NULL;

    if (!json_object_is_type(stored, json_type_object) || !json_object_is_type(known, json_type_object))
        return unknown_in_items(stored, known);
    json_object_object_foreach (stored, key, value) {
        const bool is_known = json_object_object_get_ex(known, key, NULL);
        Json *unknown = is_known ? unknown_keys_find(value, json_get(known, key)) : NULL;
        if (is_known && !unknown)
            continue;
        /* The mark tells a key that is itself unknown from one that only leads to such keys. */
        AUTO_FREE char *marked = string_format("%c%s", is_known ? '/' : '=', key);
        found = found ? found : json_new_object();
        json_put(found, marked, is_known ? unknown : json_object_get(value));
    }
    return found;
}

void unknown_keys_restore(Json *document, Json *unknown) {
    JSON_FOREACH (item, unknown)
        unknown_keys_restore(find_twin(document, item), item);
    if (!json_object_is_type(unknown, json_type_object) || !json_object_is_type(document, json_type_object))
        return;
    json_object_object_foreach (unknown, marked, value)
        if (marked[0] == '/')
            unknown_keys_restore(json_get(document, marked + 1), value);
        else if (marked[0] == '=' && !json_object_object_get_ex(document, marked + 1, NULL))
            json_put(document, marked + 1, json_object_get(value));
}
