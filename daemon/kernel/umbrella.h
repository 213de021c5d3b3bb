/* What mitigations= comes to, however often it is given. The source is the end of kernel/cpu.c. */
#pragma once

#include "knowledge/flaw.h"
#include "machine/cmdline.h"

#define VECTORS_SINCE KERNEL_VERSION_OF(6, 17, 0)

/* The four of Vector, and the one between sibling threads. */
#define VECTOR_CROSS_THREAD (VECTOR_ANY + 1U)
#define VECTOR_COUNT 5

typedef struct Umbrella {
    const Parameter *by;    /* the last that said off, auto or auto,nosmt */
    bool off;               /* and whether it said off */
    const Parameter *nosmt; /* the one that lets SMT be switched off where a flaw needs that */
    const Parameter *closed_by[VECTOR_COUNT];
} Umbrella;

typedef enum UmbrellaSyntax {
    UMBRELLA_TAKEN,
    UMBRELLA_TOO_NEW,     /* only kernels with attack vectors take it */
    UMBRELLA_NEEDS_COMMA, /* a vector stands first */
    UMBRELLA_UNKNOWN,     /* words before the first unknown one may still count */
} UmbrellaSyntax;

/* Takes one more mitigations= into account. Only x86 has attack vectors. */
UmbrellaSyntax umbrella_add(Umbrella *umbrella, const Parameter *parameter, int version, bool has_vectors);

/* The parameter that closed the last of these vectors; NULL while one of them is still defended. */
const Parameter *umbrella_closer(const Umbrella *umbrella, unsigned vectors);

/* Off if no vector is defended, narrow if some are not, and the default without any mitigations=. */
Level umbrella_level(const Umbrella *umbrella);

/* The one parameter that best stands for that. */
const Parameter *umbrella_decider(const Umbrella *umbrella);
