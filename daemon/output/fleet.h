/* A fleet as text, JSON, CSV and a web page. Whatever came from a host stays text in each. */
#pragma once

#include "fleet/answers.h"

/* "a, b, c and 12 more" */
char *host_names(const HostList *hosts, size_t limit);
char *cost_row_figure(const CostRow *cost);
char *host_open_flaws(const FleetHost *host);
const char *host_state(const FleetHost *host);

extern const char *const exposure_names[EXPOSURE_COUNT];

void fleet_print(const Fleet *fleet, const Answers *answers);
/* The flaw is the file that the query, as the user typed it, refers to. */
void fleet_print_flaw(const Fleet *fleet, const char *flaw, const char *query);
void fleet_add_flaw_to_json(const Fleet *fleet, const char *flaw, const char *query, Json *document);

Json *fleet_to_json(const Fleet *fleet, const Answers *answers);

char *fleet_to_csv(const Fleet *fleet, const Answers *answers);
char *fleet_to_html(const Fleet *fleet, const Answers *answers);
