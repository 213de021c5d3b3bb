/* Knowledge and a snapshot go in, and one assessment comes out. */
#pragma once

#include "assess/assessment.h"

/* Takes the snapshot over. With an earlier assessment of the same machine, it carries over the lines that
 * are unreadable now, or that say less because KVM is idle: a loss in the meantime then still shows, and a
 * virtual machine starting is no change. */
Assessment assess(const Knowledge *knowledge, Snapshot *snapshot, const Assessment *earlier);

/* Explains the lines anew, now that the running kernel's configuration is known. */
void assessment_take_build(Assessment *assessment, const BuildOptions *build);

/* The two halves of assess(), for a prediction, which brings its own model: reading the snapshot's lines, and
 * all that follows from them and the model. */
Assessment assessment_begin(const Knowledge *knowledge, Snapshot *snapshot);
void assessment_conclude(Assessment *assessment);
