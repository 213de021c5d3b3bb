#include "cost/baseline.h"

#include <math.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/ini.h"

const char *const workload_names[WORKLOAD_COUNT] = {
    [WORKLOAD_DESKTOP] = "desktop", [WORKLOAD_SYSCALL] = "syscall", [WORKLOAD_PROCESS] = "process",
    [WORKLOAD_NETWORK] = "network", [WORKLOAD_FILEIO] = "fileio",   [WORKLOAD_DATABASE] = "database",
    [WORKLOAD_BUILD] = "build",     [WORKLOAD_BROWSER] = "browser", [WORKLOAD_IMAGING] = "imaging",
    [WORKLOAD_COMPUTE] = "compute",
};

static void baseline_clear(Baseline *baseline) {
    FOREACH (run, &baseline->runs) {
        FOREACH (result, &run->results)
            free(result->test);
        LIST_CLEAR(&run->results);
        free(run->source);
        free(run->sandbox);
    }
    LIST_CLEAR(&baseline->runs);
    free(baseline->path);
}

void baselines_clear(Baselines *baselines) {
    FOREACH (baseline, baselines)
        baseline_clear(baseline);
    LIST_CLEAR(baselines);
}

typedef struct Loader {
    Baseline baseline;
    size_t result_count;
} Loader;

/* The sign is required: a bare 0.07 could be a fraction or a percentage. */
static int parse_percent(const char *value, double *ret, Error *error) {
    AUTO_FREE char *digits = string_until(value, "%");
    double percent = 0;

    if (!streq(strchr(value, '%'), "%") || !parse_number(string_trim(digits), &percent))
        return error_set(
            error, EINVAL,
            "'%.40s' is not a slowdown such as 4.7%% (with a decimal point and the percent sign)", value);
    if (percent <= -90 || percent > 10000)
        return error_set(error, ERANGE, "a slowdown of %.40s is outside -90%% to 10000%%", value);
    *ret = percent / 100;
    return 0;
}

static int take_timing(BaselineRun *run, const char *name, const char *value, Error *error) {
    const ProbeId probe = probe_by_name(name);
    double cycles = 0;

    if (probe == PROBE_COUNT)
        return error_set(error, EINVAL, "unknown probe '%.40s'; 'mitaudit probe' lists them", name);
    if (!parse_number(value, &cycles) || cycles <= 0 || cycles > 1e12)
        return error_set(error, EINVAL, "'%.40s' is not a number of cycles such as 1234.5", value);
    run->timings.cycles[probe] = cycles;
    return 0;
}

static int take_result(Loader *loader, BaselineRun *run, const IniLine *line, Error *error) {
    AUTO_FREE char *prefix = string_until(line->key, ".");
    const int class = NAME_LOOKUP(workload_names, prefix);
    double slowdown = 0;

    if (streq(prefix, "probe"))
        return take_timing(run, strchr(line->key, '.') + 1, line->value, error);
    if (class <= WORKLOAD_DESKTOP)
        return ini_unknown(error, "class", prefix,
                           "syscall process network fileio database build browser imaging compute probe");
    if (++loader->result_count > BASELINE_LIMIT_RESULTS)
        return error_set(error, E2BIG, "more than the limit of %d results", BASELINE_LIMIT_RESULTS);
    FOREACH (result, &run->results)
        if (streq(result->test, line->key))
            return error_set(error, EEXIST, "'%s' stands twice in this run", line->key);

    const int r = parse_percent(line->value, &slowdown, error);
    if (r >= 0)
        *LIST_ADD(&run->results) = (TestResult){string_copy(line->key), (Workload) class, slowdown};
    return r;
}

static int take_run_line(Loader *loader, const IniLine *line, Error *error) {
    Baseline *baseline = &loader->baseline;

    if (!line->key) {
        if (is_empty(line->argument))
            return error_set(error, EINVAL, "a run needs a name: [run NAME]");
        if (baseline->runs.count == BASELINE_LIMIT_RUNS)
            return error_set(error, E2BIG, "more than the limit of %d runs", BASELINE_LIMIT_RUNS);
        BaselineRun *run = LIST_ADD(&baseline->runs);
        STRING_SET(run->name, line->argument);
        string_lower(run->name);
        run->timings = timings_none();
        return 0;
    }

    BaselineRun *run = &baseline->runs.items[baseline->runs.count - 1];
    if (strchr(line->key, '.'))
        return take_result(loader, run, line, error);
    if (streq(line->key, "mechanisms")) {
        run->has_mechanisms = true;
        return mechanisms_parse(line->value, &run->mechanisms, error);
    }
    if (streq(line->key, "source"))
        string_replace(&run->source, string_copy(line->value));
    else if (streq(line->key, "sandbox"))
        string_replace(&run->sandbox, string_copy(line->value));
    else if (streq(line->key, "kernel"))
        STRING_SET(run->kernel, line->value);
    else
        return ini_unknown(error, "key", line->key, "mechanisms source kernel sandbox");
    return 0;
}

static int take_line(void *userdata, const IniLine *line, Error *error) {
    Loader *loader = userdata;

    if (line->unreadable)
        return 0;
    if (streq(line->section, "run"))
        return take_run_line(loader, line, error);
    if (!streq(line->section, "baseline"))
        return ini_unknown(error, "section", line->section, "baseline run");
    if (streq(line->key, "cpu"))
        return signature_parse(line->value, &loader->baseline.cpu, error);
    if (streq(line->key, "name"))
        STRING_SET(loader->baseline.name, line->value);
    else if (line->key)
        return ini_unknown(error, "key", line->key, "name cpu");
    return 0;
}

static const char *what_is_missing(const Baseline *baseline) {
    if (!baseline->name[0] || !baseline->cpu.vendor[0])
        return "[baseline] needs a name and a cpu";
    if (baseline->cpu.stepping < 0)
        return "cpu needs its family, model and stepping, since steppings differ in their mitigations";
    FOREACH (run, &baseline->runs) {
        if (!run->has_mechanisms || is_empty(run->source))
            return "each [run] needs its mechanisms and its source";
        if (run->results.count == 0 && isnan(run->timings.cycles[PROBE_SYSCALL]))
            return "each [run] needs results, or probe.syscall";
    }
    return baseline->runs.count == 0 ? "it has no [run]" : NULL;
}

void baselines_add_text(Baselines *baselines, const char *path, char *text, Strings *problems) {
    Loader loader = {.baseline = {.cpu = SIGNATURE_ANY, .path = string_copy_clean(path)}};
    const size_t problems_before = problems->count;

    ini_read_text(path, text, take_line, &loader, problems);
    const char *missing = what_is_missing(&loader.baseline);
    if (problems->count == problems_before && missing)
        strings_add_owned(problems, string_format("%s: %s", loader.baseline.path, missing));
    if (problems->count == problems_before)
        *LIST_ADD(baselines) = loader.baseline;
    else
        baseline_clear(&loader.baseline);
}

void baselines_add_folder(Baselines *baselines, const char *folder, bool must_exist, Strings *problems) {
    AUTO_STRINGS Strings names = {0};
    Error error;

    const int r = folder_list(folder, ".conf", BASELINE_LIMIT_FILES, &names, &error);
    if (r < 0 && (must_exist || (r != -ENOENT && r != -ENOTDIR)))
        strings_add(problems, error.text);
    FOREACH (name, &names) {
        AUTO_FREE char *path = path_join(folder, *name);
        AUTO_TEXT Text text = {0};
        if (file_read_text(path, INI_LIMIT_BYTES, &text, &error) < 0)
            strings_add(problems, error.text);
        else
            baselines_add_text(baselines, path, text.data, problems);
    }
}

bool baseline_is_for(const Baseline *baseline, const Cpu *cpu) {
    if (!signature_matches(&baseline->cpu, &cpu->signature))
        return false;

    AUTO_FREE char *name = cpu_short_name(cpu), *padded = string_format(" %s ", name);
    AUTO_FREE char *wanted = string_format(" %s ", baseline->name);
    return strcasestr(padded, wanted) != NULL || strcasecmp(cpu->name, baseline->name) == 0;
}

char *baseline_sources(const Baseline *baseline) {
    AUTO_STRINGS Strings sources = {0};

    FOREACH (run, &baseline->runs)
        strings_add_once(&sources, run->source);
    return strings_join(&sources, "; ");
}

double run_slowdown(const BaselineRun *run, Workload class) {
    double sum = 0, count = 0;

    FOREACH (result, &run->results)
        if (class == WORKLOAD_COUNT || result->class == class) {
            sum += log1p(result->slowdown);
            count++;
        }
    return count > 0 ? expm1(sum / count) : NAN;
}

static void export_run(Text *text, const Rounds *rounds, const Round *latest) {
    AUTO_FREE char *names = mechanisms_format(latest->setup.mechanisms, " "),
                   *label = mechanisms_format(latest->setup.mechanisms, "+");
    Timings timings;
    const size_t count = rounds_timings(rounds, &latest->setup, &timings);

    text_add(text, "\n[run site %s]\n", label);
    text_add(text, "source = mitaudit probe, median of %zu round%s until %s\n", count, plural(count),
             date_format(latest->time_s).text);
    text_add(text, "kernel = %s\nsandbox = \"%s\"\nmechanisms = %s\n", latest->setup.kernel, latest->sandbox,
             names);
    for (ProbeId id = 0; id < PROBE_COUNT; id++)
        if (!isnan(timings.cycles[id]))
            text_add(text, "probe.%s = %.2f\n", probe_infos[id].name, timings.cycles[id]);
}

char *baseline_export(const Cpu *cpu, const Rounds *rounds) {
    AUTO_FREE char *name = cpu_short_name(cpu);
    const Round *all = rounds->conclusive.items;
    Text text = {0};

    if (rounds->conclusive.count == 0)
        return NULL;
    text_add(&text,
             "# A site baseline. Put it in /etc/mitaudit/baselines/, under a name that ends in .conf.\n"
             "# It gives prices once this or another file also has a run with mitigations=off.\n");
    text_add(&text, "[baseline]\nname = %s\ncpu = %s\n", name, signature_format(&cpu->signature).text);
    for (size_t i = 0; i < rounds->conclusive.count; i++) {
        size_t later = i + 1;
        while (later < rounds->conclusive.count && all[later].setup.mechanisms != all[i].setup.mechanisms)
            later++;
        if (later == rounds->conclusive.count)
            export_run(&text, rounds, &all[i]);
    }
    return text_take(&text);
}
