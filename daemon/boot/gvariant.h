/* The little of GVariant's serialised form that ostree's records need: a dictionary (a{sv}) whose values are
 * strings, arrays of strings, booleans and further dictionaries. Nothing here copies or allocates. */
#pragma once

#include "base/text.h"

typedef struct Variant {
    const char *data;
    size_t bytes;
} Variant;

/* Returns 1 if the key is there, 0 if not, and -EBADMSG for damaged data or a value of another type. */
int variant_lookup(Variant dictionary, const char *key, const char *type, Variant *ret);

/* NULL if it is not a well-formed string. */
const char *variant_string(Variant value);

/* Appends copies. Returns 0 or -EBADMSG. */
int variant_strings(Variant array, Strings *ret);
