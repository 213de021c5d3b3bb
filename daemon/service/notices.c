#include "service/notices.h"

#include "base/file.h"

/* A login is no place for a list of a dozen. */
#define NAMES_SHOWN 4

static const Alert *newest_of_the_worst(const Alerts *alerts) {
    const Alert *found = NULL;

    FOREACH (alert, alerts)
        if (!found || alert->severity >= found->severity)
            found = alert;
    return found;
}

char *notice_for_systemctl(const Report *report) {
    const Alert *alert = newest_of_the_worst(report->alerts);
    AUTO_FREE char *status = status_sentence(report->assessment, &report->findings);
    Text text = {0};

    if (alert) {
        text_add(&text, "%s alert %s", alert->severity == SEVERITY_CRITICAL ? "CRITICAL" : "Open", alert->id);
        if (report->alerts->count > 1)
            text_add(&text, " (1 of %zu)", report->alerts->count);
        text_add(&text, ": %s ", or_empty(alert->message));
    }
    if (next_boot_is_weaker(&report->next_boot))
        text_add(&text, "The next boot will be less protected. ");
    text_add(&text, "%s", status);
    return text_take(&text);
}

static void add_names(Text *text, const Strings *names) {
    for (size_t i = 0; i < names->count && i < NAMES_SHOWN; i++)
        text_add(text, "%s%s", i > 0 ? ", " : "", names->items[i]);
    if (names->count > NAMES_SHOWN)
        text_add(text, " and %zu more", names->count - NAMES_SHOWN);
}

char *notice_for_login(const Report *report) {
    const bool next_is_weaker = next_boot_is_weaker(&report->next_boot);
    AUTO_STRINGS Strings names = {0};
    Text text = {0};

    FOREACH (alert, report->alerts)
        FOREACH (item, &alert->items)
            if (alert->severity == SEVERITY_CRITICAL)
                strings_add_once(&names, item->name);
    const bool was_lost = names.count > 0;
    FOREACH (finding, &report->findings)
        if (finding->severity == SEVERITY_CRITICAL && !finding->waived)
            strings_add_once(&names, finding->name);

    if (names.count == 0)
        return next_is_weaker ? string_copy("mitaudit: the next boot will weaken the protection against CPU "
                                            "flaws. Run 'mitaudit next-boot'.\n")
                              : NULL;
    text_add(&text, "mitaudit: protection against CPU flaws %s (", was_lost ? "was lost" : "is switched off");
    add_names(&text, &names);
    text_add(&text, ")%s. Run 'mitaudit check'.\n",
             next_is_weaker ? ", and the next boot will be weaker" : "");
    return text_take(&text);
}

int notice_write(const char *folder, const char *line, Error *error) {
    AUTO_FREE char *path = path_join(folder, NOTICE_FILE);
    AUTO_TEXT Text shown = {0};

    if (file_read(path, MIB, &shown, error) >= 0 && streq(shown.data, line))
        return 0;
    return file_replace(path, or_empty(line), WRITE_VOLATILE, error);
}
