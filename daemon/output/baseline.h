/* `baseline list` and `baseline show`. */
#pragma once

#include "base/json.h"
#include "cost/baseline.h"

void baseline_to_json(const Baseline *baseline, bool with_results, Json *object);
void baselines_print(const Baselines *baselines);
void baseline_print(const Baseline *baseline);
