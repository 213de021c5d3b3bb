/* A struct as a JSON object, by a table of its fields. One row makes a field be written, read and freed. */
#pragma once

#include <stddef.h>

#include "base/json.h"

typedef enum FieldType {
    FIELD_TEXT,     /* char[] */
    FIELD_STRING,   /* char *, owned */
    FIELD_STRINGS,  /* Strings */
    FIELD_BOOL,     /* bool */
    FIELD_TRISTATE, /* Tristate */
    FIELD_INTEGER,  /* int64_t */
    FIELD_UINT32,   /* uint32_t */
    FIELD_TIME,     /* int64_t, in seconds */
    FIELD_DIGEST,   /* uint64_t, in hexadecimal */
    FIELD_NUMBER,   /* double; NaN if it is missing */
    FIELD_AMOUNT,   /* the same, but also NaN if it is negative or absurd */
    FIELD_NAME,     /* an enum, by its name; 0 for one that is not known */
    FIELD_OBJECT,   /* a struct with a table of its own */
    FIELD_LIST,     /* a LIST of those */
} FieldType;

/* A table ends with a row of zeros. */
typedef struct Field {
    const char *key;
    FieldType type;
    size_t offset;
    size_t size;
    bool is_required; /* without it the record is damaged */
    bool is_optional; /* not written while it is empty */
    int decimals;
    const char *const *names;
    size_t name_count;
    const struct Field *fields;
    size_t item_size;
    size_t limit;        /* of items; 0 for none */
    bool may_lose_items; /* one that is damaged or too many is left out, and the rest is still trusted */
} Field;

#define AT(Type, member) offsetof(Type, member), sizeof(((Type *)NULL)->member)
#define NAMED_BY(table) .names = (table), .name_count = ELEMENTS(table)
#define OF_ITEMS(Type, table) .fields = (table), .item_size = sizeof(Type)

void record_to_json(const Field *fields, const void *record, Json *object);
/* Fills a zeroed record, which needs clearing after a failure too. */
int record_from_json(const Field *fields, Json *object, void *record, Error *error);
/* Frees what the fields own. */
void record_clear(const Field *fields, void *record);
