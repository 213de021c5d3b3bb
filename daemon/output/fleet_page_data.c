/* Written straight out, since json-c would hold a hundred bytes for each number. What hosts share stands once
 * in a table, and they give its index. */
#include "output/fleet_page_data.h"

#include <inttypes.h>
#include <math.h>
#include <search.h>

#include "base/clock.h"
#include "output/cost_sentences.h"
#include "output/fleet_words.h"

#define HAPPENINGS_LIMIT 30000

typedef struct Entry {
    char *json;
    size_t index;
} Entry;

typedef struct Table {
    Text json;
    size_t count;
    void *tree;
} Table;

typedef struct Writer {
    Text *out;
    Table strings;
    Table readings;
    Table problems;
} Writer;

/* A comma goes before anything that is not the first of its list or the value of a key. */
static void separate(Text *out) {
    if (out->length > 0 && !strchr("[{:", out->data[out->length - 1]))
        text_append(out, ",", 1);
}

static void open_with(Text *out, const char *start) {
    separate(out);
    text_append(out, start, strlen(start));
}

static void close_with(Text *out, const char *end) {
    text_append(out, end, strlen(end));
}

/* The only way in which text from a host enters the data. Without '<', it cannot end the script element. */
static void add_string(Text *out, const char *string) {
    open_with(out, "\"");
    for (string = or_empty(string); *string; string++) {
        const size_t plain = strcspn(string, "\"\\<");
        text_append(out, string, plain);
        string += plain;
        if (!*string)
            break;
        text_add(out, "\\u%04x", (unsigned)*string);
    }
    close_with(out, "\"");
}

static void add_key(Text *out, const char *key, const char *start) {
    add_string(out, key);
    close_with(out, ":");
    close_with(out, start);
}

static void put_string(Text *out, const char *key, const char *string) {
    add_key(out, key, "");
    add_string(out, string);
}

static void add_integer(Text *out, int64_t value) {
    separate(out);
    text_add(out, "%" PRId64, value);
}

static void put_names(Text *out, const char *key, const Names *names) {
    add_key(out, key, "[");
    FOREACH_NAME(name, names)
    add_string(out, *name);
    close_with(out, "]");
}

static void put_hosts(Text *out, const HostList *hosts) {
    add_key(out, "hosts", "[");
    FOREACH (host, hosts)
        add_integer(out, (int64_t)(*host)->number);
    close_with(out, "]");
}

static int compare_entries(const void *a, const void *b) {
    return strcmp(((const Entry *)a)->json, ((const Entry *)b)->json);
}

/* Takes the value over. */
static void add_index(Text *out, Table *table, Text *value) {
    Entry *entry = tree_find(&(Entry){value->data}, &table->tree, compare_entries);

    if (!entry) {
        open_with(&table->json, value->data);
        entry = allocated(malloc(sizeof *entry));
        *entry = (Entry){string_copy(value->data), table->count++};
        tree_add(entry, &table->tree, compare_entries);
    }
    text_clear(value);
    add_integer(out, (int64_t)entry->index);
}

static void add_shared(Writer *writer, Text *out, const char *string) {
    Text value = {0};

    add_string(&value, string);
    add_index(out, &writer->strings, &value);
}

static void entry_free(void *entry) {
    free(((Entry *)entry)->json);
    free(entry);
}

static void put_table(Text *out, const char *key, Table *table) {
    add_key(out, key, "[");
    close_with(out, text_string(&table->json));
    close_with(out, "]");
    text_clear(&table->json);
    tdestroy(table->tree, entry_free);
}

static void put_topics(Text *out, const Topics *topics) {
    add_key(out, "exposures", "[");
    FOREACH_ROW (info, exposure_infos) {
        open_with(out, "{");
        put_string(out, "name", info->name);
        put_string(out, "title", info->title);
        add_key(out, "safe", exposure_is_safe((Exposure)(info - exposure_infos)) ? "true}" : "false}");
    }
    close_with(out, "]");
    add_key(out, "topics", "[");
    FOREACH (topic, topics) {
        open_with(out, "{");
        put_string(out, "name", topic->name);
        put_string(out, "flaw", topic->flaw);
        put_string(out, "title", topic->title);
        put_string(out, "effect", topic->effect);
        put_names(out, "aliases", topic->aliases);
        put_names(out, "cves", topic->cves);
        add_key(out, "column", topic->is_column ? "true}" : "false}");
    }
    close_with(out, "]");
}

static void put_profiles(Writer *writer, const Profiles *profiles) {
    Text *out = writer->out;

    add_key(out, "profiles", "[");
    FOREACH (each, &profiles->all) {
        const Profile *profile = *each;
        const char *const facts[] = {profile->cpu, profile->signature, profile->kernel, profile->microcode,
                                     profile->parameters};
        open_with(out, "[");
        FOREACH_ROW (fact, facts)
            add_shared(writer, out, *fact);
        open_with(out, "[");
        for (size_t i = 0; profile->readings && i < profiles->topics.count; i++) {
            Text reading = {0};
            open_with(&reading, "[");
            add_integer(&reading, profile->readings[i].exposure);
            add_shared(writer, &reading, profile->readings[i].line);
            close_with(&reading, "]");
            add_index(out, &writer->readings, &reading);
        }
        close_with(out, "]]");
    }
    close_with(out, "]");
}

static void add_problem(Writer *writer, const Problem *problem) {
    Text value = {0};

    open_with(&value, "[");
    add_shared(writer, &value, problem_kind_names[problem->kind]);
    add_shared(writer, &value, severity_names[problem->severity]);
    add_shared(writer, &value, problem->what);
    add_shared(writer, &value, problem->action);
    add_shared(writer, &value, problem->since);
    open_with(&value, "[");
    FOREACH_NAME(flaw, problem->flaws)
    add_shared(writer, &value, *flaw);
    close_with(&value, "]]");
    add_index(writer->out, &writer->problems, &value);
}

static char *next_boot_of(const FleetHost *host) {
    if (host->next_boot_doubt[0] && host->waiting)
        return string_format("kernel %s, whose effect is not certain", host->waiting->kernel);
    if (host->next_boot_doubt[0])
        return string_format("not known: %s", host->next_boot_doubt);
    return host->waiting ? string_format("kernel %s", host->waiting->kernel) : string_copy("the same kernel");
}

static void add_host(Writer *writer, const FleetHost *host, const Topics *topics) {
    AUTO_FREE char *next_boot = next_boot_of(host), *earlier = names_join(host->earlier_names, ", ");
    const ShortText cost = slowdown_format(&host->desktop);
    const ShortText lost = isnan(host->loss.busy_s)
                               ? (ShortText){""}
                               : seconds_range_format(host->loss.lost_s, host->loss.open_ended);
    const char *const facts[] = {host_state_names[host_state(host)],
                                 next_boot,
                                 host->microcode_explanation,
                                 cost.text,
                                 lost.text,
                                 earlier};
    Text *out = writer->out;

    open_with(out, "[");
    add_string(out, host->name);
    add_integer(out, host->latest.time_us / USEC_PER_S);
    add_integer(out, host->is_silent);
    add_integer(out, (int64_t)host->profile->number);
    FOREACH_ROW (fact, facts)
        add_shared(writer, out, *fact);
    open_with(out, "[");
    FOREACH (problem, &host->problems)
        add_problem(writer, *problem);
    close_with(out, "],[");
    for (size_t i = 0; i < topics->count; i++)
        if (!exposure_is_safe(host->profile->readings[i].exposure) && host_waives(host, &topics->items[i]))
            add_integer(out, (int64_t)i);
    close_with(out, "]]");
}

static void add_row(Writer *writer, const Section *section, const SectionRow *row) {
    Text *out = writer->out;

    open_with(out, "{");
    if (row->severity >= SEVERITY_WARNING)
        put_string(out, "severity", severity_names[row->severity]);
    if (row->bar.high > 0) {
        add_key(out, "bar", "");
        text_add(out, "[%.4g,%.4g,%.4g]", row->bar.low, row->bar.mid, row->bar.high);
    }
    add_key(out, "cells", "[");
    for (size_t i = 0; section->columns[i].title; i++) {
        const SectionCell *cell = &row->cells[i];
        open_with(out, "[");
        add_shared(writer, out, cell->text);
        add_shared(writer, out, cell->detail);
        open_with(out, "[");
        FOREACH_NAME(flaw, cell->flaws)
        add_shared(writer, out, *flaw);
        close_with(out, "],[");
        FOREACH (host, &cell->hosts)
            add_integer(out, (int64_t)(*host)->number);
        close_with(out, "]]");
    }
    close_with(out, "]}");
}

static void put_sections(Writer *writer, const Sections *sections) {
    static const char *const kinds[] = {
        [COLUMN_TEXT] = "text", [COLUMN_FLAWS] = "flaws", [COLUMN_HOSTS] = "count", [COLUMN_BAR] = "bar"};
    Text *out = writer->out;

    add_key(out, "sections", "[");
    FOREACH (section, sections) {
        open_with(out, "{");
        put_string(out, "name", section->name);
        put_string(out, "title", section->title);
        put_string(out, "explanation", section->explanation);
        put_string(out, "ifEmpty", section->if_empty);
        put_string(out, "digest", section->digest);
        add_key(out, "leads", section->leads ? "true" : "false");
        add_key(out, "columns", "[");
        for (const Column *column = section->columns; column->title; column++) {
            open_with(out, "{");
            put_string(out, "title", column->title);
            put_string(out, "kind", kinds[column->kind]);
            close_with(out, "}");
        }
        close_with(out, "]");
        add_key(out, "rows", "[");
        FOREACH (row, &section->rows)
            add_row(writer, section, row);
        close_with(out, "]}");
    }
    close_with(out, "]");
}

static size_t count_exposures(const Group *group, const Topics *topics, Exposure worst, Exposure mildest) {
    size_t count = 0;

    for (size_t i = 0; i < topics->count; i++)
        count += topics->items[i].is_column && group->exposures[i] >= worst && group->exposures[i] <= mildest;
    return count;
}

typedef struct RankedGroup {
    const Group *group;
    size_t open;
    size_t doubtful;
} RankedGroup;

static int compare_worst_first(const void *left, const void *right) {
    const RankedGroup *a = left, *b = right;

    return FIRST_DIFFERENCE(COMPARE(b->group->severity, a->group->severity), COMPARE(b->open, a->open),
                            COMPARE(b->doubtful, a->doubtful),
                            COMPARE(b->group->hosts.count, a->group->hosts.count),
                            COMPARE(a->group, b->group));
}

static void put_groups(Text *out, const Fleet *fleet) {
    const Topics *topics = &fleet->profiles.topics;
    LIST(RankedGroup) ranked = {0};

    FOREACH (group, &fleet->groups)
        *LIST_ADD(&ranked) =
            (RankedGroup){group, count_exposures(group, topics, EXPOSURE_VULNERABLE, EXPOSURE_VULNERABLE),
                          count_exposures(group, topics, EXPOSURE_PARTIAL, EXPOSURE_LIKELY_AFFECTED)};
    LIST_SORT(&ranked, compare_worst_first);
    add_key(out, "groups", "[");
    FOREACH (each, &ranked) {
        open_with(out, "{");
        add_key(out, "exposures", "\"");
        for (size_t i = 0; i < topics->count; i++)
            text_append(out, &(char){(char)('0' + each->group->exposures[i])}, 1);
        close_with(out, "\"");
        put_hosts(out, &each->group->hosts);
        close_with(out, "}");
    }
    close_with(out, "]");
    LIST_CLEAR(&ranked);
}

static void put_happenings(Writer *writer, const Answers *answers) {
    const size_t count = answers->happenings.count,
                 left_out = count > HAPPENINGS_LIMIT ? count - HAPPENINGS_LIMIT : 0;
    Text *out = writer->out;

    put_string(out, "since", time_format(answers->asked.since_s).text);
    add_key(out, "hasJournals", answers->fleet->journal_files > 0 ? "true" : "false");
    add_key(out, "eventsLeftOut", "");
    add_integer(out, (int64_t)left_out);
    add_key(out, "events", "[");
    for (size_t i = count; i-- > left_out;) {
        const Happening *happening = answers->happenings.items[i];
        open_with(out, "[");
        add_integer(out, happening->time_us / USEC_PER_S);
        if (happening->host)
            add_integer(out, (int64_t)happening->host->number);
        else
            add_string(out, happening_host_name(happening));
        add_shared(writer, out, events[happening->event].name);
        add_shared(writer, out, severity_names[happening->severity]);
        add_shared(writer, out, happening->message);
        close_with(out, "]");
    }
    close_with(out, "]");
}

void page_data_add(Text *page, const Answers *answers, const Sections *sections) {
    const Fleet *fleet = answers->fleet;
    Writer writer = {page};

    close_with(page, "{");
    put_topics(page, &fleet->profiles.topics);
    put_profiles(&writer, &fleet->profiles);
    add_key(page, "hosts", "[");
    FOREACH (host, &fleet->hosts)
        add_host(&writer, *host, &fleet->profiles.topics);
    close_with(page, "]");
    put_sections(&writer, sections);
    put_groups(page, fleet);
    put_happenings(&writer, answers);
    put_table(page, "problems", &writer.problems);
    put_table(page, "readings", &writer.readings);
    put_table(page, "strings", &writer.strings);
    close_with(page, "}");
}
