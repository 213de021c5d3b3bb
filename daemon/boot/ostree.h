/* A deployment that ostree has staged. Its boot entry is written only at shutdown, so until then the files
 * in /boot describe the old one. */
#pragma once

#include "base/text.h"
#include "boot/choice.h"

/* The little of GVariant's serialised form that ostree's records need: a dictionary (a{sv}) whose values are
 * strings, arrays of strings, booleans and further dictionaries. Nothing here copies or allocates. */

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

bool ostree_has_staged_deployment(const char *root);
int ostree_choose(const char *root, Choice *ret, Error *error);
