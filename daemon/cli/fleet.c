#include <stdio.h>

#include "base/file.h"
#include "cli/cli.h"
#include "fleet/sources.h"
#include "output/fleet.h"

#define SILENT_AFTER_S (3 * DAY_S) /* a desktop may be off for a weekend */
#define PROGRESS_STEP 100

static void show_progress(size_t done, size_t total) {
    if (total < 2 * PROGRESS_STEP || (done % PROGRESS_STEP != 0 && done != total) || !isatty(STDERR_FILENO))
        return;
    if (done < total)
        fprintf(stderr, "\rReading file %zu of %zu", done, total);
    else
        fputs("\r\033[K", stderr);
}

static int write_output(const char *path, char *owned) {
    AUTO_FREE char *text = owned;
    FILE *file = streq(path, "-") ? stdout : fopen(path, "we");

    if (!file)
        return fail("%s: %s", path, strerror(errno));
    const bool written = fputs(text, file) >= 0;
    return (file == stdout || fclose(file) == 0) && written ? EXIT_SUCCESS
                                                            : fail("%s: %s", path, strerror(errno));
}

/* The flaw file's name for it, or the query itself if only the hosts know it. */
static const char *resolve_flaw(const Fleet *fleet, const char *query) {
    const Flaw *flaw = knowledge_find(fleet->knowledge, query).flaw;

    FOREACH (group, &fleet->groups)
        if (assessment_reported(&(*group)->assessment, query))
            return query;
    return flaw ? flaw->name : NULL;
}

static int answer(const Invocation *invocation, const Fleet *fleet, const Answers *answers) {
    const char *html = invocation->options[OPTION_HTML], *csv = invocation->options[OPTION_CSV],
               *query = invocation->options[OPTION_FLAW];
    const char *flaw = query ? resolve_flaw(fleet, query) : NULL;
    int status = EXIT_SUCCESS;

    if (query && !flaw)
        return fail("unknown flaw '%s': neither any host nor mitaudit's table knows it", query);
    if (html)
        status |= write_output(html, fleet_to_html(fleet, answers));
    if (csv)
        status |= write_output(csv, fleet_to_csv(fleet, answers));
    if (streq(html, "-") || streq(csv, "-"))
        return status;
    if (invocation->options[OPTION_JSON]) {
        Json *document = fleet_to_json(fleet, answers);
        if (flaw)
            fleet_add_flaw_to_json(fleet, flaw, query, document);
        print_json(document);
    } else if (flaw) {
        fleet_print_flaw(fleet, flaw, query);
    } else {
        fleet_print(fleet, answers);
    }
    return status;
}

int verb_fleet(const Invocation *invocation) {
    const char *silent_after = invocation->options[OPTION_SILENT_AFTER];
    AUTO_KNOWLEDGE Knowledge *knowledge = load_knowledge_or_warn(invocation);
    CLEANUP(answers_clear) Answers answers = {0};
    CLEANUP(fleet_clear) Fleet fleet = {knowledge};
    int64_t silent_after_s = SILENT_AFTER_S;
    Error error;

    if (silent_after && duration_parse(silent_after, &silent_after_s, &error) < 0)
        return fail("--silent-after: %s", error.text);
    if (fleet_read(&fleet, &invocation->operands, show_progress, &error) < 0)
        return fail("%s", error.text);
    FOREACH (problem, &fleet.skipped)
        fail("skipped %s", *problem);
    if (fleet.hosts.count == 0)
        return fail(
            "no host was found in %s%s: it holds no status entry of mitaudit and no 'status --json' file",
            operand(invocation, 0), invocation->operands.count > 1 ? " or the other paths" : "");
    answers_make(&fleet, now_read().real_s, silent_after_s, &answers);
    return answer(invocation, &fleet, &answers);
}
