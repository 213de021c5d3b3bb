/* The phrases that kernels build their status lines from. */
#pragma once

#include "audit/status.h"

typedef struct Phrase {
    const char *flaw; /* NULL: in any file */
    const char *text; /* matched word by word; case and punctuation do not count */
    const char *part; /* NULL: it only adds its traits to the line */
    const char *technique;
    Level level;
    unsigned traits;
} Phrase;

extern const Phrase phrases[];
extern const size_t phrase_count;
