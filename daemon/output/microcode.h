/* `status microcode`, and the microcode's part of `status`. */
#pragma once

#include "audit/microcode.h"

void microcode_status_to_json(const MicrocodeStatus *status, Json *object);
void microcode_status_print(const MicrocodeStatus *status);
