#include "output/microcode.h"

#include <stdio.h>

#include "output/terminal.h"

void microcode_status_to_json(const MicrocodeStatus *status, Json *object) {
    json_put_string(object, "state", microcode_state_names[status->state]);
    json_put_string(object, "running", microcode_format(status->running).text);
    json_put_string(object, "installed", microcode_format(status->installed).text);
    json_put_string(object, "next_boot", microcode_format(status->next_boot).text);
    json_put_string(object, "next_boot_problem", status->next_boot_problem);
    json_put_string(object, "explanation", status->explanation);
    json_put_string(object, "action", status->action);
}

void microcode_status_print(const MicrocodeStatus *status) {
    AUTO_FREE char *heading = string_format("microcode: %s", microcode_state_names[status->state]);
    const ShortText running = microcode_format(status->running),
                    installed = microcode_format(status->installed),
                    next = microcode_format(status->next_boot);
    const struct {
        const char *label;
        const char *value;
    } rows[] = {
        {"Running", running.text},
        {"Installed", installed.text},
        {"Next initramfs", or_else(next.text, status->next_boot_problem)},
        {"Meaning", status->explanation},
        {"To do", status->action},
        {"Limit",
         status->state == MICROCODE_CURRENT ? "whether the package itself is current is not known" : ""},
    };
    Table table = TABLE({"label"}, {"text"});

    print_coloured(COLOUR_BOLD, heading);
    printf("\n\n");
    FOREACH_ROW (row, rows)
        table_add_pair(&table, row->label, row->value);
    table_flush(&table);
}
