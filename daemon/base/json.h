/* Short forms of json-c's calls. Getters accept NULL and wrong types, and then give "nothing". */
#pragma once

#include <json-c/json.h>

#include "base/error.h"
#include "base/text.h"

#define JSON_SCHEMA 1
#define JSON_LIMIT_BYTES ((size_t)4 * 1024 * 1024)
#define JSON_LIMIT_DEPTH 24
#define JSON_LIMIT_CONTAINERS 40000
#define JSON_LIMIT_VALUES 300000

typedef struct json_object Json;

static inline void json_release(Json **json) {
    json_object_put(*json);
}
#define AUTO_JSON CLEANUP(json_release)

/* The top level must be an object. */
int json_parse(const char *text, size_t length, Json **ret, Error *error);
int json_read_file(const char *path, Json **ret, Error *error);

/* The text lives as long as the object, or until the next call for it. */
const char *json_compact(Json *json);
const char *json_pretty(Json *json);

Json *json_new_object(void);
Json *json_new_document(void); /* an object with "schema" */

void json_put(Json *object, const char *key, Json *owned);
void json_put_string(Json *object, const char *key, const char *value); /* empty is null */
void json_put_integer(Json *object, const char *key, int64_t value);
void json_put_bool(Json *object, const char *key, bool value);
void json_put_tristate(Json *object, const char *key, Tristate value);
void json_put_number(Json *object, const char *key, double value, int decimals); /* NaN is null */
void json_put_time(Json *object, const char *key, int64_t time_s);               /* 0 is null */
void json_put_strings(Json *object, const char *key, const Strings *values);
Json *json_put_object(Json *object, const char *key);
Json *json_put_array(Json *object, const char *key);
Json *json_append(Json *array, Json *owned);
Json *json_append_object(Json *array);
void json_append_string(Json *array, const char *value);

Json *json_get(Json *object, const char *key);
Json *json_get_typed(Json *object, const char *key, enum json_type type);
const char *json_as_string(Json *json);
const char *json_get_string(Json *object, const char *key);
char *json_copy_string(Json *object, const char *key); /* cleaned */
int64_t json_get_integer(Json *object, const char *key, int64_t fallback);
double json_get_number(Json *object, const char *key); /* NaN if absent */
Tristate json_get_tristate(Json *object, const char *key);
bool json_get_bool(Json *object, const char *key);
int64_t json_get_time(Json *object, const char *key);
void json_get_strings(Json *object, const char *key, Strings *values); /* cleaned */

size_t json_length(Json *array);

#define JSON_FOREACH(item, array)                                                         \
    for (Json *array_##item = (array), *(item) = NULL; array_##item; array_##item = NULL) \
        for (size_t index_##item = 0;                                                     \
             index_##item < json_length(array_##item) &&                                  \
             ((item) = json_object_array_get_idx(array_##item, index_##item), true);      \
             index_##item++)
