/* A later release may store keys that this one does not know, and needs them again after a rollback. */
#pragma once

#include "base/json.h"

/* What a stored document has, at any depth, beyond the one that was made from it. NULL if nothing. */
Json *unknown_keys_find(Json *stored, Json *known);

/* Puts that into a later document, wherever the object that held it still exists. */
void unknown_keys_restore(Json *document, Json *unknown);
