#include "cli/verbs.h"

#include <stdio.h>

#include "build_config.h"

const OptionInfo option_infos[OPTION_COUNT] = {
    [OPTION_JSON] = {"json", NULL, "print JSON"},
    [OPTION_CONFIG] = {"config", "FILE", "in place of " MITAUDIT_CONFIG_FILE},
    [OPTION_STATE_DIR] = {"state-dir", "DIR", "in place of " MITAUDIT_STATE_DIR},
    [OPTION_ROOT] = {"root", "DIR", "read a captured machine below DIR"},
    [OPTION_HELP] = {"help", NULL, "this text; after a verb, that verb's options and examples"},
    [OPTION_VERSION] = {"version", NULL, "print the version"},
    [OPTION_ALL] = {"all", NULL, "print every row and table"},
    [OPTION_PROMETHEUS] = {"prometheus", NULL, "print the metrics for node_exporter"},
    [OPTION_SINCE] = {"since", "DATE", "from this day on, as YYYY-MM-DD in UTC"},
    [OPTION_REASON] = {"reason", "TEXT", "why; kept in the journal and the history"},
    [OPTION_FLAW] = {"flaw", "NAME", "list the hosts that are open to one flaw or CVE"},
    [OPTION_HTML] = {"html", "FILE", "write a page; - is standard output"},
    [OPTION_CSV] = {"csv", "FILE", "write a table of hosts; - is standard output"},
    [OPTION_SILENT_AFTER] = {"silent-after", "DURATION", "when a host counts as silent (3d)"},
    [OPTION_EXPECT] = {"expect", "FILE", "name the hosts of a list that never reported"},
    [OPTION_GATE] = {"gate", "KERNEL", "say whether a kernel may go on to more hosts"},
    [OPTION_SHOW] = {"show", "SECTION", "print one section of the summary whole, or all"},
    [OPTION_ONCE] = {"once", NULL, "audit, probe, run the hooks and exit"},
    [OPTION_TEST] = {"test", "NAME", "send that hook the event 'test'"},
    [OPTION_WITH] = {"with", "'PARAM...'", "what adding these boot parameters would change and cost"},
    [OPTION_LOSSES_ONLY] = {"losses-only", NULL, "exit with 1 only if a protection will be lost"},
};

const Verb verbs[] = {
    {
        "status",
        verb_status,
        0,
        1,
        TAKES(OPTION_ALL) | TAKES(OPTION_PROMETHEUS),
        .usage = "[FLAW] [--all]",
        .summary = "whether to act, and how; FLAW explains one",
        .description = "Says whether anything needs doing, and how each flaw stands. --all is evidence for\n"
                       "an auditor. FLAW is a flaw's common name, the kernel's name or a CVE.",
        .examples = {"mitaudit status", "mitaudit status Downfall", "mitaudit status --all",
                     "mitaudit status --json > before.json"},
        .page = "what-now.md",
    },
    {
        "ack",
        verb_ack,
        0,
        1,
        TAKES(OPTION_REASON),
        .usage = "[ID | FLAW] [--reason TEXT]",
        .summary = "accept a loss, and close its alert",
        .description = "Closes one alert, one flaw in every alert, or all alerts. It needs root, and\n"
                       "clears no finding: that takes a fix or a waiver.",
        .examples = {"sudo mitaudit ack --reason 'a benchmark machine'", "sudo mitaudit ack meltdown"},
        .page = "alerts.md",
    },
    {
        "history",
        verb_history,
        0,
        0,
        TAKES(OPTION_SINCE),
        .usage = "[--since DATE]",
        .summary = "what has happened on this machine",
        .description = "Lists the last 200 updates, changes, warnings, resolutions and acknowledgements.",
        .examples = {"mitaudit history --since 2027-01-01"},
        .page = "alerts.md",
    },
    {
        "next-boot",
        verb_next_boot,
        0,
        0,
        TAKES(OPTION_LOSSES_ONLY),
        .usage = "",
        .summary = "what the next boot will change",
        .description = "Finds the entry that the boot loader will start next, and predicts what it\n"
                       "changes on this CPU.",
        .examples = {"sudo update-grub && sudo mitaudit next-boot"},
        .exit_status = "0 for no real change, 1 for a change, 2 for trouble or \"cannot tell\"",
        .page = "alerts.md",
    },
    {
        "cost",
        verb_cost,
        0,
        0,
        TAKES(OPTION_ALL) | TAKES(OPTION_WITH),
        .usage = "[--all | -- COMMAND]",
        .summary = "what the protection costs here",
        .description = "Estimates how much mitigations slow this machine, and who pays. --all adds each\n"
                       "day, workload, technique and operation. With a COMMAND it runs that, and\n"
                       "reports what it lost. Only root can count all its system calls.",
        .examples = {"mitaudit cost", "mitaudit cost --with retbleed=stuff",
                     "sudo mitaudit cost -- make -j8"},
        .exit_status = "0, or 2 for trouble; with a COMMAND, that command's",
        .page = "cost.md",
    },
    {
        "fleet",
        verb_fleet,
        1,
        SIZE_MAX,
        TAKES(OPTION_FLAW) | TAKES(OPTION_HTML) | TAKES(OPTION_CSV) | TAKES(OPTION_SILENT_AFTER) |
            TAKES(OPTION_EXPECT) | TAKES(OPTION_GATE) | TAKES(OPTION_SHOW) | TAKES(OPTION_SINCE),
        .usage = "PATH...",
        .summary = "which of many hosts need what",
        .description = "Sums up many hosts. Each PATH is a journal file, a file from\n"
                       "'mitaudit status --json', or a folder of either. With --since it lists\n"
                       "the updates, alerts and acknowledgements in the journals.",
        .examples = {"mitaudit fleet /var/log/journal/remote", "mitaudit fleet reports/ --flaw downfall"},
        .exit_status =
            "0, or 2 for trouble. With --gate, 1 if the kernel weakens a host,\nand 2 if it is untried",
        .page = "fleets.md",
    },
    {
        "check",
        verb_check,
        0,
        0,
        .usage = "",
        .summary = "the same answer as status, for Nagios",
        .description = "Says whether anything needs doing, as a Nagios plugin. The first line has the\n"
                       "state and the performance data; a line for each problem follows.",
        .examples = {"mitaudit check", "mitaudit check --json | jq -r '.problems[]'"},
        .exit_status = "0 OK, 1 WARNING, 2 CRITICAL, 3 UNKNOWN",
        .page = "alerts.md",
    },
    {
        "config",
        verb_config,
        0,
        1,
        .usage = "[FILE]",
        .summary = "check the configuration, and print it",
        .description = "Checks the configuration, or FILE in its place, and prints every setting and\n"
                       "waiver in force. mitaudit.conf(5) explains them.",
        .examples = {"mitaudit config && sudo systemctl reload mitaudit", "mitaudit config site.conf"},
        .page = "installing.md",
    },
    {
        "hooks",
        verb_hooks,
        0,
        0,
        TAKES(OPTION_TEST),
        .usage = "[--test NAME]",
        .summary = "which hooks run, and what waits for them",
        .description = "Lists the files in hooks.d, says why any of them will not run, and shows the\n"
                       "events that wait. While the service runs, a test goes through the hooks' own\n"
                       "unit, with its user and its sandbox, and needs root.",
        .examples = {"mitaudit hooks", "sudo mitaudit hooks --test mail"},
        .page = "hooks.md",
        .is_rare = true,
    },
    {
        "diff",
        verb_diff,
        2,
        2,
        .usage = "A B",
        .summary = "compare two machines, or two saved statuses",
        .description = "Compares two machines, or one machine at two times, by what the kernel's lines\n"
                       "mean. Each is a root folder or a file from 'mitaudit status --json'.",
        .examples = {"mitaudit diff before.json /"},
        .exit_status = "0 for no real change, 1 for a change, 2 for trouble",
        .page = "alerts.md",
        .is_rare = true,
    },
    {
        "baseline",
        verb_baseline,
        0,
        2,
        .usage = "list | show [NAME] | export",
        .summary = "the measurements that estimates rest on",
        .description = "Lists the baselines, shows one (by default this CPU's), or prints this\n"
                       "machine's probe rounds as a baseline file for others of its kind.",
        .examples = {"mitaudit baseline show i7-7700K", "mitaudit baseline export > site.conf"},
        .page = "cost.md",
        .is_rare = true,
    },
    {
        "probe",
        verb_probe,
        0,
        0,
        .usage = "",
        .summary = "time one round now",
        .description = "Times the kernel's operations and the mitigations' own sequences on this CPU.\n"
                       "On a busy core it says so and gives no figure. Nothing is saved.",
        .examples = {"mitaudit probe"},
        .page = "cost.md",
        .is_rare = true,
    },
    {
        "daemon",
        verb_daemon,
        0,
        0,
        TAKES(OPTION_ONCE),
        .usage = "[--once]",
        .summary = "the service; --once audits, probes and exits",
        .description = "What mitaudit.service runs. Outside systemd it prints its entries. SIGHUP\n"
                       "reloads the configuration and audits.",
        .examples = {"mitaudit daemon --once --state-dir ./state"},
        .page = "installing.md",
        .is_rare = true,
    },
    {"helper", verb_helper, 1, 1, .usage = "JOB"},
    {0},
};

static void print_option(Option option) {
    const OptionInfo *info = &option_infos[option];

    printf("  --%s %-*s %s\n", info->name, 21 - (int)strlen(info->name), or_empty(info->value), info->help);
}

void print_help(void) {
    puts("Usage: mitaudit [OPTION...] [VERB]\n\nAudits a machine's protection against CPU flaws, and what it "
         "costs.\n");
    for (const Verb *verb = verbs; verb->summary; verb++) {
        if (verb > verbs && verb->is_rare && !verb[-1].is_rare)
            puts("\nLess often needed:");
        printf("  %s %-*s %s\n", verb->name, 32 - (int)strlen(verb->name), verb->usage, verb->summary);
    }
    puts("\nOptions:");
    for (Option option = 0; option <= OPTION_VERSION; option++)
        print_option(option);
    puts("\nSee mitaudit(8), mitaudit.conf(5) and " MITAUDIT_DOC_DIR "/README.md.");
}

void print_verb_help(const Verb *verb) {
    printf("Usage: mitaudit %s%s%s\n\n%s\n\nOptions:\n", verb->name, verb->usage[0] ? " " : "", verb->usage,
           verb->description);
    for (Option option = OPTION_VERSION + 1; option < OPTION_COUNT; option++)
        if (verb->own_options & TAKES(option))
            print_option(option);
    print_option(OPTION_JSON);
    if (verb->run == verb_daemon)
        print_option(OPTION_STATE_DIR);
    printf("\nExample%s:\n", verb->examples[1] ? "s" : "");
    FOREACH_ROW (example, verb->examples)
        if (*example)
            printf("  %s\n", *example);
    printf("\nExit status: %s.\nSee mitaudit(8) and " MITAUDIT_DOC_DIR "/docs/%s.\n",
           or_else(verb->exit_status, "0, or 2 for trouble"), verb->page);
}
