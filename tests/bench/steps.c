/* Feeds probe rounds to the auditor, and prints the cost-change entries that it owes.
 *
 * Each line of input is a kernel's name, a space, and one output of mitaudit-probe. */
#include <stdio.h>

#include "unit/fixtures.h"

int main(void) {
    CLEANUP(auditor_clear) Auditor auditor = {0};
    AUTO_FREE char *line = NULL;
    size_t size = 0;

    while (getline(&line, &size, stdin) > 0) {
        char *output = strchr(line, ' ');
        AUTO_JSON Json *json = NULL;
        Round round;
        Error error;

        *output++ = '\0';
        AUTO_ASSESSMENT Assessment machine = make_assessment(line, "", SKYLAKE_2020);
        if (json_parse(output, strlen(output), &json, &error) < 0 ||
            round_from_probe(json, &machine, &round, &error) < 0) {
            fprintf(stderr, "%s\n", error.text);
            return 1;
        }
        auditor_take_round(&auditor, &round);
    }
    FOREACH (entry, &auditor.state.owed)
        puts(entry_get(entry, "MESSAGE"));
    return 0;
}
