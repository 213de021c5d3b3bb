/* mitaudit-probe: one round of timings, as JSON on standard output.
 *
 * With --request it first reads lines of "KIND IPC" from standard input: the best rate of no-ops that
 * earlier rounds saw on each kind of core. It then opts in to IBPB only if a line says "ibpb 1", and runs
 * only the replays if one says "short 1". It is a program of its own because a seccomp filter distorts
 * timings, and the daemon's would be inherited. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "gate.h"
#include "harness.h"

enum {
    BUDGET_MS = 200, /* starting and ending the process must fit in 250 too */
    REPLAYS_MS = 22, /* likewise in 30, with a last pass on each kind of core */
    TIME_LIMIT_S = 28,
    REQUEST_LIMIT_LINES = 16,
};

static void read_request(Run *runs, size_t count) {
    char line[128];

    for (int number = 0; number < REQUEST_LIMIT_LINES && fgets(line, sizeof line, stdin); number++) {
        char *value = line + strcspn(line, " ");
        const double figure = strtod(value, NULL);
        *value = '\0';
        for (size_t i = 0; i < count; i++)
            if (strcmp(line, "ibpb") == 0)
                runs[i].abilities.may_opt_in = figure > 0;
            else if (strcmp(line, "short") == 0)
                runs[i].abilities.only_replays = figure > 0;
            else if (strcmp(runs[i].kind->name, line) == 0 && figure > 0 && figure < 64)
                runs[i].reference_ipc = figure;
    }
}

static void read_own_status(const char *key, char *value, size_t size) {
    FILE *file = fopen("/proc/self/status", "re");
    char line[256];

    value[0] = '\0';
    while (file && fgets(line, sizeof line, file))
        if (strncmp(line, key, strlen(key)) == 0) {
            const char *start = line + strlen(key) + strspn(line + strlen(key), " \t");
            snprintf(value, size, "%.*s", (int)strcspn(start, "\"\\\n"), start);
        }
    if (file)
        fclose(file);
}

static void print_context(void) {
    char mode[16], filters[16], store_bypass[64], indirect_branch[64];

    read_own_status("Seccomp:", mode, sizeof mode);
    read_own_status("Seccomp_filters:", filters, sizeof filters);
    read_own_status("Speculation_Store_Bypass:", store_bypass, sizeof store_bypass);
    read_own_status("SpeculationIndirectBranch:", indirect_branch, sizeof indirect_branch);
    printf("\"context\":{\"seccomp\":%s,\"seccomp_filters\":%ld,\"store_bypass\":\"%s\",\"indirect_branch\":"
           "\"%s\"}",
           strtol(mode, NULL, 10) != 0 ? "true" : "false", strtol(filters, NULL, 10), store_bypass,
           indirect_branch);
}

static void print_run(const Run *run) {
    printf("{\"kind\":\"%s\",\"cpu\":%d,\"best_ipc\":%.3f,\"gate_ipc\":%.3f,\"probes\":{", run->kind->name,
           run->cpu, run->best_ipc, run->reference_ipc);
    for (const Result *result = run->results; result < run->results + run->result_count; result++) {
        printf("%s\"%s\":{\"batches\":%zu,", result == run->results ? "" : ",", result->name,
               result->batches);
        if (result->reason)
            printf("\"conclusive\":false,\"cycles\":null,\"ns\":null,\"reason\":\"%s\"}", result->reason);
        else
            printf("\"conclusive\":true,\"cycles\":%.2f,\"ns\":%.2f,\"spread\":%.4f}", result->cycles,
                   result->ns, result->spread);
    }
    printf("}}");
}

int main(int argc, char **argv) {
    const bool has_request = argc == 2 && strcmp(argv[1], "--request") == 0;
    CoreKind kinds[CORE_KIND_LIMIT];
    Run runs[CORE_KIND_LIMIT] = {0};
    cpu_set_t allowed;
    char smt[8];

    if (argc > 1 && !has_request) {
        fprintf(stderr, "mitaudit-probe: unknown option '%s'; run 'mitaudit probe' instead\n", argv[1]);
        return 2;
    }
    alarm(TIME_LIMIT_S);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    if (sched_getaffinity(0, sizeof allowed, &allowed) < 0) {
        fprintf(stderr, "mitaudit-probe: cannot list the CPUs: %s\n", strerror(errno));
        return 2;
    }

    const size_t count = core_kinds_read("/sys", &allowed, kinds);
    read_line("/sys", "devices/system/cpu/smt/active", smt, sizeof smt);
    for (size_t i = 0; i < count; i++)
        runs[i] = (Run){.kind = &kinds[i],
                        .abilities = abilities_read(!has_request),
                        .budget_ms = (double)BUDGET_MS / (double)count,
                        .replays_ms = (double)REPLAYS_MS / (double)count,
                        .no_sibling = !may_be_guest() &&
                                      (strcmp(smt, "0") == 0 || strcmp(kinds[i].name, "efficiency") == 0)};
    if (has_request)
        read_request(runs, count);
    for (size_t i = 0; i < count; i++) {
        const int r = harness_run(&runs[i]);
        if (r < 0) {
            fprintf(stderr, "mitaudit-probe: cannot run on a %s core: %s\n", kinds[i].name, strerror(-r));
            return 2;
        }
    }

    printf("{\"schema\":1,\"cpu_ms\":%.1f,", cpu_time_ms());
    print_context();
    printf(",\"cores\":[");
    for (size_t i = 0; i < count; i++) {
        printf("%s", i > 0 ? "," : "");
        print_run(&runs[i]);
    }
    printf("]}\n");
    if (getenv("JOURNAL_STREAM"))
        fprintf(stderr, "Probe round %s; %.0f ms of CPU time.\n",
                runs[0].results[0].reason ? "done, with the replays only" : "done", cpu_time_ms());
    return fflush(stdout) == 0 ? 0 : 2;
}
