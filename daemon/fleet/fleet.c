#include "fleet/fleet.h"

#include <inttypes.h>
#include <math.h>
#include <search.h>
#include <sys/param.h>

#include "assess/assess.h"
#include "base/clock.h"

#define HOST_LIST_LIMIT 1024 /* of alerts, findings or waivers for one host */
#define SHARED_LIMIT_BYTES 1024

/* Leads from the exact lines to their group, so that most hosts need no parsing. */
typedef struct Wording {
    uint64_t key;
    Group *group;
} Wording;

static void keep(void *item) {
    (void)item;
}

static void host_forget(FleetHost *host) {
    LIST_CLEAR(&host->alerts);
    LIST_CLEAR(&host->findings);
    LIST_CLEAR(&host->waivers);
}

static void group_free(void *item) {
    Group *group = item;

    assessment_clear(&group->assessment);
    free(group->cpu);
    LIST_CLEAR(&group->hosts);
    free(group);
}

void fleet_clear(Fleet *fleet) {
    tdestroy(fleet->host_index, keep);
    FOREACH (host, &fleet->hosts) {
        host_forget(*host);
        free(*host);
    }
    LIST_CLEAR(&fleet->hosts);
    LIST_CLEAR(&fleet->groups);
    tdestroy(fleet->group_index, group_free);
    tdestroy(fleet->wording_index, free);
    tdestroy(fleet->strings, free);
    strings_clear(&fleet->skipped);
}

static int compare_strings(const void *a, const void *b) {
    return strcmp(a, b);
}

/* For anything that begins with its key. */
static int compare_keys(const void *left, const void *right) {
    const uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

    return (a > b) - (a < b);
}

static int compare_host_keys(const void *a, const void *b) {
    return strcmp(((const FleetHost *)a)->key, ((const FleetHost *)b)->key);
}

static void *tree_find(const void *key, void *const *tree, int (*compare)(const void *, const void *)) {
    void **node = tfind(key, tree, compare);

    return node ? *node : NULL;
}

const char *fleet_share(Fleet *fleet, const char *string) {
    char clean[SHARED_LIMIT_BYTES];

    STRING_SET(clean, string);
    const char *shared = tree_find(clean, &fleet->strings, compare_strings);
    return shared ? shared
                  : *(char **)allocated(tsearch(string_copy(clean), &fleet->strings, compare_strings));
}

const FleetHost *fleet_find_host(const Fleet *fleet, const char *key) {
    return tree_find(&(FleetHost){.key = key}, &fleet->host_index, compare_host_keys);
}

static uint64_t wording_key(Json *document) {
    AUTO_TEXT Text text = {0};

    text_add(&text, "%s|%s", json_compact(json_get(document, "cpu")),
             or_empty(json_get_string(json_get(document, "host"), "kernel")));
    json_object_object_foreach (json_get(document, "vulnerabilities"), name, json)
        text_add(&text, "|%s=%s/%s", name, or_empty(json_get_string(json, "raw")),
                 or_empty(json_get_string(json, "last_known")));
    return string_hash(text.data);
}

/* By meaning, and without the parts that only show whether KVM happens to be in use. */
static uint64_t protection_key(const Assessment *assessment, const char *cpu_key) {
    AUTO_TEXT Text text = {0};

    text_add(&text, "%s|%s|%" PRId64, cpu_key, assessment->snapshot.host.kernel,
             assessment->snapshot.cpu.microcode);
    FOREACH_REPORTED(flaw, assessment) {
        text_add(&text, "|%s:%d", flaw->name, flaw->verdict);
        FOREACH (part, &flaw->status.parts)
            if (!(part->traits & TRAIT_KVM) || (part->level == LEVEL_OFF && !streq(part->name, PART_SMT)))
                text_add(&text, ",%s:%d:%u:%s", part->name, part->level, part->traits, part->technique);
    }
    return string_hash(text.data);
}

static int find_group(Fleet *fleet, Json *document, Group **ret, Error *error) {
    const uint64_t key = wording_key(document);
    Wording *wording = tree_find(&key, &fleet->wording_index, compare_keys);
    AUTO_SNAPSHOT Snapshot snapshot = {0};

    if (wording) {
        *ret = wording->group;
        return 0;
    }
    const int r = snapshot_from_json(document, &snapshot, error);
    if (r < 0)
        return r;

    AUTO_FREE char *cpu = cpu_short_name(&snapshot.cpu),
                   *with_signature =
                       string_format("%s (%s)", cpu, signature_format(&snapshot.cpu.signature).text);
    const char *cpu_key = fleet_share(fleet, snapshot.cpu.signature.vendor[0] ? with_signature : cpu);
    AUTO_ASSESSMENT Assessment assessment = assess(fleet->knowledge, &snapshot, NULL);
    const uint64_t group_key = protection_key(&assessment, cpu_key);
    Group *group = tree_find(&group_key, &fleet->group_index, compare_keys);
    if (!group) {
        group = allocated(malloc(sizeof *group));
        *group = (Group){group_key, TAKE(assessment), TAKE(cpu), cpu_key};
        allocated(tsearch(group, &fleet->group_index, compare_keys));
        *LIST_ADD(&fleet->groups) = group;
    }
    wording = allocated(malloc(sizeof *wording));
    *wording = (Wording){key, group};
    allocated(tsearch(wording, &fleet->wording_index, compare_keys));
    *ret = group;
    return 0;
}

#define ENUM_OR(names, json, key, fallback)                                \
    ({                                                                     \
        const int found_ = NAME_LOOKUP(names, json_get_string(json, key)); \
        found_ < 0 ? (fallback) : (__typeof__(fallback))found_;            \
    })

static void take_alerts(Fleet *fleet, FleetHost *host, Json *document) {
    CLEANUP(alerts_clear) Alerts alerts = {0};
    Error ignored;

    /* A garbled alert is still shown, as the worst kind. */
    if (alerts_from_json(json_get(document, "alerts"), &alerts, &ignored) < 0)
        *LIST_ADD(&alerts) = (Alert){.severity = SEVERITY_CRITICAL};
    FOREACH (alert, &alerts) {
        AUTO_STRINGS Strings flaws = {0};
        alert_flaws(alert, &flaws);
        AUTO_FREE char *names = strings_join(&flaws, ", "),
                       *update = update_name(alert->cause, alert->kernel, alert->cause_text);
        *LIST_ADD(&host->alerts) = (HostAlert){alert->severity, fleet_share(fleet, update),
                                               fleet_share(fleet, names), alert->time_s};
    }
}

static void take_lists(Fleet *fleet, FleetHost *host, Json *document) {
    JSON_FOREACH (json, json_get(document, "findings"))
        *LIST_ADD(&host->findings) = (HostFinding){
            .name = fleet_share(fleet, json_get_string(json, "name")),
            .action = fleet_share(fleet, json_get_string(json, "action")),
            .severity = ENUM_OR(severity_names, json, "severity", (Severity)SEVERITY_WARNING),
            .remedy = ENUM_OR(remedy_names, json, "remedy", (Remedy)REMEDY_NONE),
            .kind = ENUM_OR(finding_kind_names, json, "kind", (FindingKind)FINDING_BELOW_MINIMUM),
            .waived = json_get_bool(json, "waived"),
        };
    JSON_FOREACH (json, json_get(document, "waivers"))
        *LIST_ADD(&host->waivers) = (HostWaiver){fleet_share(fleet, json_get_string(json, "name")),
                                                 fleet_share(fleet, json_get_string(json, "reason")),
                                                 fleet_share(fleet, json_get_string(json, "until"))};
}

static void take_outlook(Fleet *fleet, FleetHost *host, Json *document) {
    Json *next = json_get(document, "next_boot"), *cost = json_get(document, "cost");
    Json *desktop = json_get(json_get(cost, "workloads"), "desktop"),
         *causes = json_get(next, "cause_details");
    Json *cause = json_length(causes) > 0 ? json_object_array_get_idx(causes, 0) : NULL;
    AUTO_FREE char *update =
        update_name(json_get_string(cause, "cause"), or_empty(json_get_string(next, "kernel")),
                    json_get_string(cause, "text"));

    host->next_boot_cause =
        ENUM_OR(severity_names, next, "severity", (Severity)SEVERITY_NONE) >= SEVERITY_WARNING
            ? fleet_share(fleet, update)
            : NULL;
    host->desktop = (Figure){{json_get_number(desktop, "low"), json_get_number(desktop, "slowdown"),
                              json_get_number(desktop, "high")},
                             ENUM_OR(evidence_names, desktop, "evidence", (Evidence)EVIDENCE_UNKNOWN)};
    if (!(fabs(host->desktop.slowdown.low) + fabs(host->desktop.slowdown.mid) +
              fabs(host->desktop.slowdown.high) <
          1000))
        host->desktop = (Figure){{NAN, NAN, NAN}, EVIDENCE_UNKNOWN};
    host->cost_is_lower_bound = json_length(json_get(cost, "not_included")) > 0;
}

/* Under one machine id, another name is a renamed host; but on another CPU, or at much the same time in
 * another file, it is a clone that kept the id. Merging those would hide a machine. */
static bool is_clone_of(const FleetHost *host, const char *name, Json *document, const Arrival *arrival) {
    const Cpu cpu = cpu_from_json(json_get(document, "cpu"));

    return !streq(host->name, name) && host->source != arrival->source &&
           (!cpu_may_be_same(&cpu, &host->group->assessment.snapshot.cpu) ||
            llabs(arrival->time_us - host->time_us) < HOUR_S * USEC_PER_S);
}

int fleet_add(Fleet *fleet, Json *document, const Arrival *arrival, Error *error) {
    static const char *const lists[] = {"alerts", "findings", "waivers"};
    const Host identity = host_from_json(json_get(document, "host"));
    const char *name = or_else(identity.name, arrival->fallback_name),
               *key = or_else(identity.machine_id, name);
    FleetHost *host =
        tree_find(&(FleetHost){.key = fleet_share(fleet, key)}, &fleet->host_index, compare_host_keys);
    Group *group = NULL;

    AUTO_FREE char *clone_key = string_format("%s/%s", key, name);
    if (host && identity.name[0] &&
        (fleet_find_host(fleet, clone_key) || is_clone_of(host, name, document, arrival))) {
        key = clone_key;
        host = tree_find(&(FleetHost){.key = fleet_share(fleet, key)}, &fleet->host_index, compare_host_keys);
    }

    int r = status_document_check(document, error);
    FOREACH_ROW (list, lists)
        if (r >= 0 && json_length(json_get(document, *list)) > HOST_LIST_LIMIT)
            r = error_set(error, E2BIG, "more than the limit of %d %s", HOST_LIST_LIMIT, *list);
    if (r < 0 || (host && host->time_us > arrival->time_us))
        return r;
    r = find_group(fleet, document, &group, error);
    if (r < 0)
        return r;

    if (!host) {
        host = allocated(calloc(1, sizeof *host));
        host->key = fleet_share(fleet, key);
        allocated(tsearch(host, &fleet->host_index, compare_host_keys));
        *LIST_ADD(&fleet->hosts) = host;
    }
    host_forget(host);
    /* Some fetchers name their files by machine id. */
    host->name =
        fleet_share(fleet, identity.machine_id[0] && strstr(name, identity.machine_id) ? "(unnamed)" : name);
    host->time_us = arrival->time_us;
    host->source = arrival->source;
    host->group = group;
    take_alerts(fleet, host, document);
    take_lists(fleet, host, document);
    take_outlook(fleet, host, document);
    return 0;
}

static int compare_hosts(const void *left, const void *right) {
    const FleetHost *a = *(FleetHost *const *)left, *b = *(FleetHost *const *)right;
    const int order = strverscmp(a->name, b->name);

    return order != 0 ? order : strcmp(a->key, b->key);
}

static int compare_groups(const void *left, const void *right) {
    const Group *a = *(Group *const *)left, *b = *(Group *const *)right;

    if (a->cpu_key != b->cpu_key)
        return strcmp(a->cpu_key, b->cpu_key);
    if (a->hosts.count != b->hosts.count)
        return a->hosts.count > b->hosts.count ? -1 : 1;
    return compare_keys(a, b);
}

void fleet_settle(Fleet *fleet) {
    size_t kept = 0;

    LIST_SORT(&fleet->hosts, compare_hosts);
    FOREACH (host, &fleet->hosts)
        *LIST_ADD(&(*host)->group->hosts) = *host;
    FOREACH (group, &fleet->groups)
        if ((*group)->hosts.count > 0)
            fleet->groups.items[kept++] = *group;
    fleet->groups.count = kept;
    LIST_SORT(&fleet->groups, compare_groups);
}

Severity host_severity(const FleetHost *host) {
    Severity worst = host->next_boot_cause ? SEVERITY_WARNING : SEVERITY_NONE;

    FOREACH (alert, &host->alerts)
        worst = MAX(worst, alert->severity);
    FOREACH (finding, &host->findings)
        if (!finding->waived)
            worst = MAX(worst, finding->severity);
    return worst;
}
