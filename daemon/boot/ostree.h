/* A deployment that ostree has staged. Its boot entry is written only at shutdown, so until then the files
 * in /boot describe the old one. */
#pragma once

#include "boot/choice.h"

bool ostree_has_staged_deployment(const char *root);
int ostree_choose(const char *root, Choice *ret, Error *error);
