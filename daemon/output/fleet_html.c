/* One page that needs nothing else. The summary and the leading sections are in its HTML, and so remain
 * without scripts. The script builds every other view from the data. */
#include "base/clock.h"
#include "fleet_page.h"
#include "output/fleet.h"
#include "output/fleet_page_data.h"

#define PLAIN_NAMES_LIMIT 50 /* in a row of the page without scripts */
#define PLAIN_ROWS_LIMIT 500

/* The only way in which text from a host enters the HTML. */
static void add_escaped(Text *page, const char *before, const char *text, const char *after) {
    text_add(page, "%s", before);
    for (text = or_empty(text); *text; text++)
        if (strchr("<>&\"'", *text))
            text_add(page, "&#%d;", *text);
        else
            text_append(page, text, 1);
    text_add(page, "%s", after);
}

static void add_date(Text *page, const Answers *answers, const Sections *sections) {
    (void)sections;
    text_add(page, "Made by mitaudit at %s. A host is silent after %s without a report.",
             time_format(answers->asked.now_s).text, duration_format(answers->asked.silent_after_s).text);
}

static void add_summary(Text *page, const Answers *answers, const Sections *sections) {
    const Fleet *fleet = answers->fleet;
    const struct {
        const char *address;
        const char *class;
        size_t count;
        const char *label;
        bool is_hidden;
    } tiles[] = {
        {"view=hosts", "", fleet->hosts.count, fleet->hosts.count == 1 ? "host" : "hosts"},
        {"state=critical", "critical", answers->by_state[HOST_CRITICAL].count, "critical"},
        {"state=warning", "warning", answers->by_state[HOST_WARNING].count, "with warnings"},
        {"state=ok", "ok", answers->by_state[HOST_OK].count, "meet the policy"},
        {"state=silent", "", answers->silent.count, "silent"},
        {"view=missing", "warning", answers->missing.count, "missing", !answers->asked.expected},
    };
    const size_t doubts = fleet->skipped.count + fleet->warnings.count;

    (void)sections;
    text_add(page, "<div class=\"tiles\">");
    FOREACH_ROW (tile, tiles)
        if (!tile->is_hidden)
            text_add(page, "<a class=\"tile %s\" href=\"#%s\"><b>%zu</b> %s</a>",
                     tile->count > 0 ? tile->class : "", tile->address, tile->count, tile->label);
    text_add(page, "</div>\n");
    if (doubts > 0)
        text_add(page,
                 "<p class=\"notice warning\">The counts may be incomplete: <a href=\"#view=warnings\">%zu "
                 "warning%s about the input</a>.</p>\n",
                 doubts, plural(doubts));
}

static void add_plain_section(Text *page, const Section *section) {
    text_add(page, "<section><h2>%s</h2>\n", section->title);
    if (section->rows.count == 0)
        text_add(page, "<p>%s</p>\n", section->if_empty);
    text_add(page, "<ul class=\"plain\">\n");
    for (size_t i = 0; i < section->rows.count && i < PLAIN_ROWS_LIMIT; i++) {
        const SectionRow *row = &section->rows.items[i];
        AUTO_FREE char *names = host_names(&row->hosts, PLAIN_NAMES_LIMIT);
        text_add(page, "<li>");
        if (row->severity >= SEVERITY_WARNING)
            text_add(page, "<span class=\"badge %s\">%s</span> ", severity_names[row->severity],
                     severity_names[row->severity]);
        add_escaped(page, "", row->sentence, "");
        add_escaped(page, "<div class=\"quiet\">", names, "</div></li>\n");
    }
    if (section->rows.count > PLAIN_ROWS_LIMIT)
        text_add(page, "<li>%zu more rows need JavaScript.</li>\n", section->rows.count - PLAIN_ROWS_LIMIT);
    text_add(page, "</ul></section>\n");
}

static void add_plain_sections(Text *page, const Answers *answers, const Sections *sections) {
    (void)answers;
    FOREACH (section, sections)
        if (section == sections->items || (section->leads && section->rows.count > 0))
            add_plain_section(page, section);
}

char *fleet_to_html(const Answers *answers) {
    /* In the order in which page/page.html has them. */
    static const struct {
        const char *marker;
        void (*add)(Text *page, const Answers *answers, const Sections *sections);
    } slots[] = {{"<!-- summary -->", add_summary},
                 {"<!-- sections -->", add_plain_sections},
                 {"<!-- date -->", add_date},
                 {"<!-- data -->", page_data_add}};
    CLEANUP(sections_clear) Sections sections = {0};
    const char *rest = fleet_page;
    Text page = {0};

    sections_make(answers, &sections);
    FOREACH_ROW (slot, slots) {
        const char *marker = strstr(rest, slot->marker);
        text_append(&page, rest, (size_t)(marker - rest));
        slot->add(&page, answers, &sections);
        rest = marker + strlen(slot->marker);
    }
    text_append(&page, rest, strlen(rest));
    return text_take(&page);
}
