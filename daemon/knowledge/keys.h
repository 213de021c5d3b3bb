/* Reads "key = value" into a struct, by a table of its keys. */
#pragma once

#include "knowledge/flaw.h"

typedef enum KeyType {
    KEY_TEXT,          /* char *, where "none" is NULL */
    KEY_WORDS,         /* Strings, separated by spaces */
    KEY_NAMES,         /* Strings, separated by commas */
    KEY_CVES,          /* Strings */
    KEY_LINES,         /* Strings, one for each time that the key stands */
    KEY_BOOL,          /* bool */
    KEY_CHOICE,        /* an enum: the index of one of the words */
    KEY_BITS,          /* unsigned: a bit for each of the words, or "none" */
    KEY_VERSION,       /* int, as from kernel_version() */
    KEY_CPUS,          /* CpuRanges */
    KEY_VERSIONS,      /* Versions */
    KEY_MONTH,         /* int64_t, as YYYYMM */
    KEY_REVISIONS_FOR, /* CpuValues */
    KEY_MONTHS_FOR,    /* CpuValues */
    KEY_MECHANISMS,    /* StatedMechanisms */
    KEY_NOTE,          /* for the file's reader only */
} KeyType;

typedef struct Key {
    const char *name;
    KeyType type;
    size_t offset;
    const char *member; /* its name in C */
    bool required;
    const char *const *words;
    size_t word_count;
} Key;

#define MEMBER(type, member) offsetof(type, member), #member
#define KEY_WORDS_FROM(array) .words = (array), .word_count = ELEMENTS(array)

bool key_holds_strings(const Key *key);
bool key_holds_cpu_values(const Key *key);
/* A key that holds a list may stand again, and then adds to it. */
bool key_may_repeat(const Key *key);
int key_read(const Key *key, const char *value, void *object, Error *error);
void key_clear(const Key *key, void *object);
