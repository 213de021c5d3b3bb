#include "base/clock.h"
#include "cost/baseline_file.h"

static void export_run(Text *text, const Rounds *rounds, const Round *latest) {
    AUTO_FREE char *names = mechanisms_format(latest->setup.mechanisms, " "),
                   *label = mechanisms_format(latest->setup.mechanisms, "+");
    AUTO_FREE char *sandbox = sandbox_format(&latest->sandbox);
    Timings timings;
    const size_t count = rounds_timings(rounds, &latest->setup, &timings);

    text_add(text, "\n[run site %s]\n", label);
    text_add(text, "source = mitaudit probe, median of %zu round%s until %s\n", count, plural(count),
             date_format(latest->time_s).text);
    text_add(text, "kernel = %s\nsandbox = \"%s\"\nmechanisms = %s\n", latest->setup.kernel, sandbox, names);
    /* The file may go to machines that still run release 1.0.0, and prices need none of the new probes. */
    FOREACH_PROBE (id)
        if (!isnan(timings.cycles[id]))
            text_add(text, "%sprobe.%s = %.2f\n", probe_infos[id].is_new ? "# " : "", probe_infos[id].name,
                     timings.cycles[id]);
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
