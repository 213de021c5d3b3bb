#include "output/fleet_sections.h"

#include <math.h>
#include <sys/param.h>

#include "base/clock.h"
#include "output/cost_sentences.h"
#include "output/fleet.h"
#include "output/fleet_words.h"

#define NAMES_IN_DIGEST 3

static SectionCell text_cell(const char *text, const char *detail) {
    return (SectionCell){string_copy(text), string_copy(detail)};
}

static SectionCell count_cell(HostList hosts) {
    return (SectionCell){.hosts = hosts};
}

/* "subject (detail): flaws", without what is empty. */
static char *sentence_of(const char *subject, const char *detail, const Names *flaws) {
    AUTO_FREE char *names = names_join(flaws, ", ");
    Text text = {0};

    text_add(&text, "%s", subject);
    if (!is_empty(detail))
        text_add(&text, " (%s)", detail);
    if (names[0])
        text_add(&text, ": %s", names);
    return text_take(&text);
}

static char *digest_of_rows(const Rows *rows) {
    HostList hosts = rows_hosts(rows);
    AUTO_FREE char *names = host_names(&hosts, NAMES_IN_DIGEST);
    char *digest = string_format("%s: %s", hosts_format(hosts.count).text, names);

    LIST_CLEAR(&hosts);
    return digest;
}

static void add_flaw_rows(Section *section, const Rows *rows) {
    FOREACH (each, rows) {
        const Row *row = *each;
        *LIST_ADD(&section->rows) = (SectionRow){
            row->severity, sentence_of(row->subject, row->detail, row->flaws), row->hosts,
            .cells = {text_cell(row->subject, row->detail), {.flaws = row->flaws}, count_cell(row->hosts)}};
    }
    section->digest = digest_of_rows(rows);
}

static void fill_todo(Section *section, const Answers *answers) {
    add_flaw_rows(section, &answers->todo);
    if (answers->silent.count + answers->missing.count + answers->fleet->skipped.count > 0)
        section->if_empty =
            "Nothing for the hosts that have reported. Others are silent, missing or unreadable.";
}

static void fill_alerts(Section *section, const Answers *answers) {
    add_flaw_rows(section, &answers->alerts);
}

static void fill_next_boot(Section *section, const Answers *answers) {
    add_flaw_rows(section, &answers->next_boot);
}

static void fill_weaker(Section *section, const Answers *answers) {
    add_flaw_rows(section, &answers->weaker);
}

static int compare_by_severity(const void *left, const void *right) {
    const Rollout *a = *(const Rollout *const *)left, *b = *(const Rollout *const *)right;

    return FIRST_DIFFERENCE(
        COMPARE(MAX(rollout_severity(b), SEVERITY_NOTICE), MAX(rollout_severity(a), SEVERITY_NOTICE)),
        COMPARE(a, b));
}

/* Steppings of one CPU, and a cloud's CPUs, often share their name. */
static const char *distinct_cpu_name(const Fleet *fleet, const Profile *profile) {
    FOREACH (peers, &fleet->models)
        if (peers->items->profile->cpu == profile->cpu && peers->items->profile->model != profile->model)
            return profile->model;
    return profile->cpu;
}

static void fill_rollouts(Section *section, const Answers *answers) {
    LIST(const Rollout *) listed = {0};

    FOREACH (rollout, &answers->rollouts)
        if (rollout->is_new)
            *LIST_ADD(&listed) = rollout;
    LIST_SORT(&listed, compare_by_severity);
    FOREACH (each, &listed) {
        const Rollout *rollout = *each;
        char *protection = rollout_protection(rollout), *cost = rollout_cost(rollout);
        const HostList *others = rollout->booted.count > 0 ? &rollout->booted : &rollout->waiting;
        *LIST_ADD(&section->rows) = (SectionRow){
            rollout_severity(rollout) >= SEVERITY_WARNING ? rollout_severity(rollout) : SEVERITY_NONE,
            string_format("%s on %s, %zu booted, %zu waiting: %s%s%s", rollout->kernel,
                          distinct_cpu_name(answers->fleet, rollout->model), rollout->booted.count,
                          rollout->waiting.count, protection, cost[0] ? "; " : "", cost),
            rollout->weakened.count > 0 ? rollout->weakened : *others,
            .cells = {text_cell(rollout->kernel, rollout->model->model),
                      {protection, .hosts = rollout->weakened},
                      {cost, .hosts = rollout->measured},
                      count_cell(rollout->booted),
                      count_cell(rollout->waiting)}};
    }
    LIST_CLEAR(&listed);
}

static void fill_microcode(Section *section, const Answers *answers) {
    FOREACH (each, &answers->microcode) {
        const Row *row = *each;
        const char *advice = row->hosts.items[0]->microcode_action;
        *LIST_ADD(&section->rows) = (SectionRow){
            .sentence =
                string_format("%s runs %s, others %s: %s", row->subject, row->detail, row->note, advice),
            .hosts = row->hosts,
            .cells = {text_cell(row->subject, NULL), text_cell(row->detail, NULL), text_cell(row->note, NULL),
                      text_cell(advice, NULL), count_cell(row->hosts)}};
    }
    section->digest = digest_of_rows(&answers->microcode);
}

/* A row for each day on which some fell silent. */
static void fill_silent(Section *section, const Answers *answers) {
    const HostList *silent = &answers->silent;

    for (size_t first = 0, end = 0; first < silent->count; first = end) {
        const int64_t time_s = silent->items[first]->latest.time_us / USEC_PER_S;
        while (end < silent->count &&
               silent->items[end]->latest.time_us / USEC_PER_S / DAY_S == time_s / DAY_S)
            end++;

        const HostList hosts = {silent->items + first, end - first};
        const size_t days = (size_t)((answers->asked.now_s - time_s) / DAY_S);
        *LIST_ADD(&section->rows) =
            (SectionRow){.sentence = string_format("last report on %s", date_format(time_s).text),
                         .hosts = hosts,
                         .cells = {{string_copy(date_format(time_s).text),
                                    string_format("%zu day%s ago", days, plural(days))},
                                   count_cell(hosts)}};
    }

    AUTO_FREE char *names = host_names(silent, NAMES_IN_DIGEST);
    section->digest = string_format("%s for more than %s: %s", hosts_format(silent->count).text,
                                    duration_format(answers->asked.silent_after_s).text, names);
}

static void add_lines(Section *section, const Strings *lines, const char *prefix) {
    FOREACH (line, lines) {
        char *sentence = string_format("%s%s", prefix, *line);
        *LIST_ADD(&section->rows) = (SectionRow){.sentence = sentence, .cells = {text_cell(sentence, NULL)}};
    }
}

static void fill_missing(Section *section, const Answers *answers) {
    add_lines(section, &answers->missing, "");
    if (!answers->asked.expected)
        section->if_empty = "No list of expected hosts was given; see --expect.";
}

static void fill_warnings(Section *section, const Answers *answers) {
    add_lines(section, &answers->fleet->skipped, "Skipped ");
    add_lines(section, &answers->fleet->warnings, "");
    if (section->rows.count > 0)
        section->digest =
            string_format("%zu about the input: %s", section->rows.count, section->rows.items[0].sentence);
}

/* An open-ended figure has only its lower bound to show. */
static Range bar_for(Range range, bool open_ended) {
    return open_ended ? (Range){range.low, range.low, range.low} : range;
}

static void fill_cost(Section *section, const Answers *answers) {
    FOREACH (cost, &answers->costs.estimates) {
        char *figure = string_copy(slowdown_format(&cost->figure).text),
             *difference = cost_row_difference(cost);
        *LIST_ADD(&section->rows) = (SectionRow){
            .sentence = string_format("%s, %s: %s, %s", figure, evidence_names[cost->figure.evidence],
                                      cost->model->model, difference),
            .hosts = cost->hosts,
            .bar = bar_for(cost->figure.slowdown, cost->figure.open_ended),
            .cells = {{string_copy(cost->model->model), difference},
                      {figure},
                      text_cell(evidence_names[cost->figure.evidence], NULL),
                      count_cell(cost->hosts)}};
    }
    if (section->rows.count > 0)
        section->digest = string_format("highest on %s: %s", answers->costs.estimates.items[0].model->cpu,
                                        section->rows.items[0].cells[1].text);
}

static void add_loss(Section *section, const LossRow *row) {
    const char *name = row->model ? row->model->model : "All CPUs";
    const Range lost_s = row->loss.lost_s;
    const double busy_s = fmax(row->loss.busy_s, 1), count = (double)row->hosts.count;
    const ShortText share = figure_format(
        (Range){lost_s.low / busy_s, lost_s.mid / busy_s, lost_s.high / busy_s}, row->loss.open_ended);
    const ShortText each = seconds_range_format(
        (Range){lost_s.low / count, lost_s.mid / count, lost_s.high / count}, row->loss.open_ended);
    char *figure = string_copy(seconds_range_format(lost_s, row->loss.open_ended).text);

    *LIST_ADD(&section->rows) =
        (SectionRow){.sentence = string_format("%s: %s a day, %s of busy time", name, figure, share.text),
                     .hosts = row->hosts,
                     .bar = bar_for(lost_s, row->loss.open_ended),
                     .cells = {text_cell(name, NULL),
                               {figure},
                               text_cell(each.text, NULL),
                               text_cell(share.text, NULL),
                               count_cell(row->hosts)}};
}

static void fill_lost(Section *section, const Answers *answers) {
    const LossRow *total = &answers->costs.total;

    if (total->hosts.count == 0)
        return;
    add_loss(section, total);
    FOREACH (row, &answers->costs.losses)
        add_loss(section, row);
    section->digest = string_format("%s of CPU time a day on %s", section->rows.items[0].cells[1].text,
                                    hosts_format(total->hosts.count).text);
}

static void fill_waivers(Section *section, const Answers *answers) {
    FOREACH (each, &answers->waivers) {
        const Row *row = *each;
        const bool is_over = row->note[0] && strcmp(row->note, date_format(answers->asked.now_s).text) < 0;
        const char *lasts = is_over ? "expired after " : row->note[0] ? "until " : "with no end";
        *LIST_ADD(&section->rows) = (SectionRow){
            .sentence = string_format("%s, %s%s: %s", row->subject, lasts, row->note, row->detail),
            .hosts = row->hosts,
            .cells = {text_cell(row->subject, NULL), text_cell(row->detail, NULL),
                      text_cell(or_else(row->note, "no end"), is_over ? "expired" : NULL),
                      count_cell(row->hosts)}};
    }
    section->digest = digest_of_rows(&answers->waivers);
}

static const struct {
    void (*fill)(Section *section, const Answers *answers);
    Section section;
} layouts[] = {
    {fill_todo,
     {"todo",
      "To do",
      "Each host in a row needs that action for all of the row's flaws.",
      "Nothing: every host meets the policy.",
      true,
      {{"Action"}, {"Flaws", COLUMN_FLAWS}, {"Hosts", COLUMN_HOSTS}}}},
    {fill_alerts,
     {"alerts",
      "Open alerts",
      "Protection was lost, or a gap came to light, and nobody has undone or accepted it.",
      "No host has an open alert.",
      true,
      {{"Update that raised it"}, {"Flaws", COLUMN_FLAWS}, {"Hosts", COLUMN_HOSTS}}}},
    {fill_next_boot,
     {"next-boot",
      "Weaker after the next boot",
      "Predicted from each host's boot files.",
      "No host predicts a weaker boot.",
      true,
      {{"Cause"}, {"Flaws", COLUMN_FLAWS}, {"Hosts", COLUMN_HOSTS}}}},
    {fill_rollouts,
     {"rollouts",
      "Kernel rollouts",
      "What each new kernel does on each CPU model. The cost is a step that the probes measured.",
      "No new kernel is on its way.",
      true,
      {{"Kernel and CPU"},
       {"Protection"},
       {"Measured cost"},
       {"Booted", COLUMN_HOSTS},
       {"Waiting", COLUMN_HOSTS}}}},
    {fill_silent,
     {"silent",
      "Silent hosts",
      "What is shown of these is as old as their last report.",
      "No host is silent.",
      false,
      {{"Last report"}, {"Hosts", COLUMN_HOSTS}}}},
    {fill_missing,
     {"missing",
      "Missing hosts",
      "They are expected, but have never reported.",
      "Every expected host has reported.",
      false,
      {{"Name"}}}},
    {fill_warnings,
     {"warnings",
      "Warnings about the input",
      "Hosts may be missing or miscounted because of these.",
      "Every file was read, and no host is in doubt.",
      false,
      {{"Warning"}}}},
    {fill_weaker,
     {"weaker",
      "Weaker than others with the same CPU",
      "Below the most common state of the model, or wide open where a peer is protected.",
      "No host is weaker than its peers.",
      false,
      {{"CPU and kernel"}, {"Flaws", COLUMN_FLAWS}, {"Hosts", COLUMN_HOSTS}}}},
    {fill_microcode,
     {"microcode",
      "Microcode behind others with the same CPU",
      "Guests are left out, since their hypervisor decides.",
      "No host is behind its peers.",
      false,
      {{"CPU"}, {"Running"}, {"Newest here"}, {"What to do"}, {"Hosts", COLUMN_HOSTS}}}},
    {fill_lost,
     {"lost",
      "CPU time lost a day",
      "Estimated on each host from its own event counts, and summed. Silent hosts are left out.",
      "No host has reported an observed cost yet.",
      false,
      {{"CPU"}, {"Lost a day", COLUMN_BAR}, {"For each host"}, {"Of busy time"}, {"Hosts", COLUMN_HOSTS}}}},
    {fill_cost,
     {"cost",
      "Cost for desktop work",
      "Time with mitigations over time without, and its plausible range. Published: this CPU was measured. "
      "Calibrated: a model with prices from the hosts. Modelled: a model alone.",
      "No host has reported a cost.",
      false,
      {{"CPU and kernel"}, {"Slowdown", COLUMN_BAR}, {"Evidence"}, {"Hosts", COLUMN_HOSTS}}}},
    {fill_waivers,
     {"waivers",
      "Waivers",
      "What hosts' own configuration accepts.",
      "No host has a waiver.",
      false,
      {{"For"}, {"Reason"}, {"Until"}, {"Hosts", COLUMN_HOSTS}}}},
};

char *fleet_section_names(void) {
    Text names = {0};

    FOREACH_ROW (layout, layouts)
        text_add(&names, "%s ", layout->section.name);
    /* These have too many rows to be made unless they are asked for. */
    text_add(&names, "groups hosts events all");
    return text_take(&names);
}

void sections_make(const Answers *answers, Sections *ret) {
    FOREACH_ROW (layout, layouts) {
        Section *section = LIST_ADD(ret);
        *section = layout->section;
        layout->fill(section, answers);
    }
}

void sections_clear(Sections *sections) {
    FOREACH (section, sections) {
        FOREACH (row, &section->rows) {
            free(row->sentence);
            FOREACH_ROW (cell, row->cells) {
                free(cell->text);
                free(cell->detail);
            }
        }
        LIST_CLEAR(&section->rows);
        free(section->digest);
    }
    LIST_CLEAR(sections);
}
