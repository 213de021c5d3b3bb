#include "base/record.h"

#include <inttypes.h>
#include <math.h>

#define LARGEST_AMOUNT 1e24

/* Any LIST. It is copied in and out, since its real type is another. */
typedef LIST(char) AnyList;

static AnyList list_at(const void *member) {
    AnyList list;

    memcpy(&list, member, sizeof list);
    return list;
}

static bool is_unset(const Field *field, const char *member) {
    if (field->type == FIELD_TEXT)
        return !member[0];
    if (field->type == FIELD_LIST || field->type == FIELD_STRINGS)
        return list_at(member).count == 0;
    if (field->type == FIELD_NUMBER)
        return isnan(*(const double *)member);
    /* An object is as good as absent without its first field. */
    if (field->type == FIELD_OBJECT)
        return is_unset(field->fields, member + field->fields->offset);
    for (size_t i = 0; i < field->size; i++)
        if (member[i] != 0)
            return false;
    return true;
}

static void put_digest(Json *object, const char *key, uint64_t digest) {
    AUTO_FREE char *text = string_format("%" PRIx64, digest);

    json_put_string(object, key, text);
}

static void put_list(const Field *field, AnyList list, Json *array) {
    for (size_t i = 0; i < list.count; i++)
        record_to_json(field->fields, list.items + i * field->item_size, json_append_object(array));
}

static void put_field(const Field *field, const void *member, Json *object) {
    const char *key = field->key;

    switch (field->type) {
    case FIELD_TEXT:
        return json_put_string(object, key, member);
    case FIELD_STRING:
        return json_put_string(object, key, *(char *const *)member);
    case FIELD_STRINGS:
        return json_put_strings(object, key, member);
    case FIELD_BOOL:
        return json_put_bool(object, key, *(const bool *)member);
    case FIELD_TRISTATE:
        return json_put_tristate(object, key, *(const Tristate *)member);
    case FIELD_INTEGER:
        return json_put_integer(object, key, *(const int64_t *)member);
    case FIELD_UINT32:
        return json_put_integer(object, key, *(const uint32_t *)member);
    case FIELD_TIME:
        return json_put_time(object, key, *(const int64_t *)member);
    case FIELD_DIGEST:
        return put_digest(object, key, *(const uint64_t *)member);
    case FIELD_NUMBER:
    case FIELD_AMOUNT:
        return json_put_number(object, key, *(const double *)member, field->decimals);
    case FIELD_NAME:
        return json_put_string(object, key, field->names[*(const unsigned *)member]);
    case FIELD_OBJECT:
        return record_to_json(field->fields, member, json_put_object(object, key));
    case FIELD_LIST:
        return put_list(field, list_at(member), json_put_array(object, key));
    }
}

void record_to_json(const Field *fields, const void *record, Json *object) {
    for (const Field *field = fields; field->key; field++)
        if (!field->is_optional || !is_unset(field, (const char *)record + field->offset))
            put_field(field, (const char *)record + field->offset, object);
}

static int get_list(const Field *field, Json *array, void *member, Error *error) {
    const size_t limit = field->limit > 0 ? field->limit : SIZE_MAX;
    AnyList list = list_at(member);
    int r = 0;

    if (!field->may_lose_items && json_length(array) > limit)
        return error_set(error, EBADMSG, "\"%s\" has more than the limit of %zu items", field->key, limit);
    JSON_FOREACH (json, array) {
        if (r < 0 || list.count == limit)
            continue;
        list.items = list_grow(list.items, list.count, field->item_size);
        char *item = list.items + list.count * field->item_size;
        r = record_from_json(field->fields, json, item, error);
        if (r < 0)
            record_clear(field->fields, item);
        list.count += r >= 0;
        r = field->may_lose_items ? 0 : r;
    }
    memcpy(member, &list, sizeof list);
    return r < 0 ? error_prefix(error, r, field->key) : 0;
}

/* Returns whether the key held a value of its type, or a negative errno for a fault further down. */
static int get_field(const Field *field, Json *object, void *member, Error *error) {
    const char *key = field->key, *text = json_get_string(object, key);
    const int name = name_lookup(field->names, field->name_count, text);
    double *number = member;

    switch (field->type) {
    case FIELD_TEXT:
        string_set(member, field->size, text);
        return !is_empty(text);
    case FIELD_STRING:
        *(char **)member = string_copy_clean(text);
        return text != NULL;
    case FIELD_STRINGS:
        json_get_strings(object, key, member);
        break;
    case FIELD_BOOL:
        *(bool *)member = json_get_bool(object, key);
        break;
    case FIELD_TRISTATE:
        *(Tristate *)member = json_get_tristate(object, key);
        break;
    case FIELD_INTEGER:
        *(int64_t *)member = json_get_integer(object, key, 0);
        break;
    case FIELD_UINT32:
        *(uint32_t *)member = (uint32_t)json_get_integer(object, key, 0);
        break;
    case FIELD_TIME:
        *(int64_t *)member = json_get_time(object, key);
        return *(int64_t *)member > 0;
    case FIELD_DIGEST:
        return parse_unsigned(text, 16, member);
    case FIELD_NUMBER:
    case FIELD_AMOUNT:
        *number = json_get_number(object, key);
        if (field->type == FIELD_AMOUNT && (*number < 0 || *number >= LARGEST_AMOUNT))
            *number = NAN;
        return !isnan(*number);
    case FIELD_NAME:
        *(unsigned *)member = name < 0 ? 0 : (unsigned)name;
        return name >= 0;
    case FIELD_OBJECT:
        return record_from_json(field->fields, json_get(object, key), member, error) < 0 ? -EBADMSG : true;
    case FIELD_LIST:
        return get_list(field, json_get(object, key), member, error) < 0
                   ? -EBADMSG
                   : json_get_typed(object, key, json_type_array) != NULL;
    }
    return true;
}

int record_from_json(const Field *fields, Json *object, void *record, Error *error) {
    for (const Field *field = fields; field->key; field++) {
        const int r = get_field(field, object, (char *)record + field->offset, error);
        /* A name that is there and not known must not pass for the one that is left out. */
        const bool is_needed = field->is_required || (field->is_optional && field->type == FIELD_NAME &&
                                                      json_get(object, field->key));
        if (r < 0)
            return r;
        if (r == 0 && is_needed)
            return error_set(error, EBADMSG, "\"%s\" is missing or damaged", field->key);
    }
    return 0;
}

void record_clear(const Field *fields, void *record) {
    for (const Field *field = fields; field->key; field++) {
        void *member = (char *)record + field->offset;
        if (field->type == FIELD_STRING)
            free(TAKE(*(char **)member));
        if (field->type == FIELD_STRINGS)
            strings_clear(member);
        if (field->type == FIELD_OBJECT)
            record_clear(field->fields, member);
        if (field->type != FIELD_LIST)
            continue;

        const AnyList list = list_at(member);
        for (size_t i = 0; i < list.count; i++)
            record_clear(field->fields, list.items + i * field->item_size);
        free(list.items);
        memset(member, 0, sizeof list);
    }
}
