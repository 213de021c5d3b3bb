/* `cost --with`, and the cheaper technique that `cost` may mention. */
#pragma once

#include "output/terminal.h"
#include "report/report.h"

/* `observed` is the machine's use as it was. */
char *what_if_sentence(const WhatIf *what_if, const Estimate *now, const Observed *observed);
Json *what_if_to_json(const WhatIf *what_if, const Estimate *now, const Observed *observed);
void what_if_print(const WhatIf *what_if, const Estimate *now, const Observed *observed);

void alternative_to_json(const Alternative *alternative, Json *object);
void alternative_add(Sheet *sheet, const Alternative *alternative);
