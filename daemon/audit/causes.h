/* Decides the cause of each change. Whoever asks what a kernel did reads that, and decides nothing anew. */
#pragma once

#include "audit/diff.h"

/* Gives each change its cause, and lists all that differs between the snapshots, the likeliest cause of the
 * worst changes first. The diff's changes are sorted, worst first. */
void causes_find(Diff *diff, const Assessment *before, const Assessment *after);

/* What some of the later boot's parameters would have done alone. */
typedef struct ParameterTest {
    const Assessment *before;
    const Assessment *after;
    Assessment expected; /* `before` with other parameters; without flaws if they are the same */
} ParameterTest;

ParameterTest parameter_test_make(const Assessment *before, const Assessment *after,
                                  const Parameters *planned);
void parameter_test_clear(ParameterTest *test);

/* Adds the parts of a change for the worse that the test does not account for. Where no prediction reaches,
 * one of the suspects must be what leaves the part open. */
void parameter_test_unexplained(const ParameterTest *test, const Parameters *suspects, const Change *change,
                                Strings *ret);

/* Whether microcode that was there is missing now, by this change alone. */
bool change_shows_lost_microcode(const Assessment *before, const Assessment *after, const Change *change);
