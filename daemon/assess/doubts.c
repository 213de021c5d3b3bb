#include "assess/doubts.h"

#include "assess/models.h"
#include "assess/seen.h"
#include "assess/x86_names.h"

typedef struct Inquiry {
    const Assessment *now;
    const Ruling *running;
    const BootPlan *plan;
    const Ruling *planned;
    Assessment *next;
    Strings named;
} Inquiry;

/* A parameter is named once, with the first reason. */
static void doubt(Inquiry *inquiry, const Parameter *parameter, const char *reason) {
    const ParameterText name = parameter_format(parameter);

    if (strings_contain(&inquiry->named, name.text))
        return;
    strings_add(&inquiry->named, name.text);
    strings_add_owned(&inquiry->next->doubts, string_format("%s %s", name.text, reason));
}

static void doubt_values(Inquiry *inquiry) {
    const Knowledge *knowledge = inquiry->now->knowledge;

    FOREACH (reading, &inquiry->planned->readings) {
        if (reading->did_not_take)
            doubt(inquiry, reading->parameter, "does not do in the running kernel what the rules say");
        if (!reading->is_foreign)
            continue;
        doubt(inquiry, reading->parameter,
              reading->accepted ? "is outside mitaudit's rules" : "has a value that mitaudit does not know");
        FOREACH_REPORTED (flaw, inquiry->next)
            flaw->is_in_doubt |= reading_is_for(reading, PROTECTION_ALL) ||
                                 protection_shows_in(knowledge, reading->known->protection_id, flaw->info);
    }
    FOREACH (reading, &inquiry->running->readings)
        if (reading->did_not_take && parameters_contain(inquiry->plan->parameters, reading->parameter))
            doubt(inquiry, reading->parameter, "does not do in the running kernel what the rules say");
        else if (reading->accepted && reading->is_foreign)
            doubt(inquiry, reading->parameter, "is outside mitaudit's rules");
}

/* Only a change matters: what the CPU seems to have under them now has been read off the lines. */
static void doubt_cpu_bits(Inquiry *inquiry, const Ruling *ruling, const Parameters *other) {
    FOREACH (reading, &ruling->readings)
        if (reading->accepted && reading_is_for(reading, PROTECTION_CPUID) &&
            !parameters_contain(other, reading->parameter))
            doubt(inquiry, reading->parameter, "changes what the kernel takes the CPU to have");
}

static bool is_beyond_rules(const Inquiry *inquiry) {
    return kernel_version(inquiry->next->snapshot.host.kernel) >= X86_RULES_END;
}

static void doubt_all(Inquiry *inquiry, const char *reason) {
    FOREACH (reading, &inquiry->planned->readings)
        if (reading->known && reading->parameter->place != PLACE_GLUED)
            doubt(inquiry, reading->parameter, reason);
}

/* Enterprise kernels keep their version for years, while they take over this code from much newer ones. */
static bool backports_wholesale(const char *release) {
    static const char *const marks[] = {".el", "uek", ".amzn", "-default"};

    FOREACH_ROW (mark, marks)
        if (strstr(release, *mark))
            return true;
    return false;
}

static void doubt_backports(Inquiry *inquiry) {
    const Ruling *planned = inquiry->planned;
    AUTO_RULING Ruling newest =
        ruling_foresee(inquiry->now, inquiry->running, &inquiry->next->snapshot.parameters, X86_RULES_END - 1,
                       planned->fit.machine.build);

    for (Subject subject = 0; subject < SUBJECT_COUNT; subject++) {
        const Decision *own = &planned->fit.decisions.of[subject], *other = &newest.fit.decisions.of[subject];
        if (own->mode != other->mode && (own->by || other->by))
            doubt(inquiry, other->by ? other->by : own->by, "depends on what the vendor has backported");
    }
}

static void doubt_kernel(Inquiry *inquiry) {
    const char *release = inquiry->next->snapshot.host.kernel;
    AUTO_FREE char *too_new =
        string_format("may mean something else to Linux %s, which is newer than mitaudit's rules", release);

    if (is_beyond_rules(inquiry))
        doubt_all(inquiry, too_new);
    else if (inquiry->running->is_backport)
        doubt_all(inquiry, "is read by a kernel that does not follow the rules of its version");
    else if (kernel_version(release) == 0 && !streq(release, inquiry->now->snapshot.host.kernel))
        doubt_all(inquiry, "is read by a kernel whose version is not known");
    else if (inquiry->planned->is_x86 && backports_wholesale(release))
        doubt_backports(inquiry);
}

/* The rules are trusted for a flaw only so far as they give its running line. */
static void doubt_lines(Inquiry *inquiry) {
    for (Subject subject = 0; inquiry->planned->is_x86 && subject < SUBJECT_COUNT; subject++) {
        const Decision *now = &inquiry->running->fit.decisions.of[subject],
                       *next = &inquiry->planned->fit.decisions.of[subject];
        const char *flaw = x86_flaw_of(subject);
        if (!flaw || ruling_covers(inquiry->running, flaw))
            continue;

        const BuildRule *lacked = x86_lacked_option(inquiry->now->knowledge, next->build);
        AUTO_FREE char *reason =
            string_format("bears on %s, whose line mitaudit's rules do not explain", flaw);
        if (next->by || (now->by && now->mode != next->mode))
            doubt(inquiry, next->by ? next->by : now->by, reason);
        else if (lacked && now->build != next->build) {
            AUTO_FREE char *sentence =
                string_format("the lack of CONFIG_%s %s", lacked->heading.name, reason);
            strings_add_once(&inquiry->next->doubts, sentence);
        }
    }
}

static const BuildRule *rule_named(const Knowledge *knowledge, const char *name) {
    FOREACH (rule, &knowledge->builds)
        if (build_rule_has_name(*rule, name))
            return *rule;
    return NULL;
}

static void doubt_build_options(const Inquiry *inquiry) {
    const BuildOptions *next = inquiry->plan->build;

    FOREACH (option, &inquiry->plan->running_build->options) {
        const BuildRule *rule = rule_named(inquiry->now->knowledge, option->name);
        const Tristate state = rule ? build_options_have(next, rule) : build_option(next, option->name);
        if (!option->on || !next->installed || state == TRISTATE_YES)
            continue;
        /* A newer kernel may have renamed it, or dropped the choice. */
        if (rule && is_beyond_rules(inquiry))
            strings_add_owned(
                &inquiry->next->doubts,
                string_format("CONFIG_%s is no longer set, in a kernel that is newer than mitaudit's rules",
                              option->name));
        else if (!rule && state == TRISTATE_NO && !x86_knows_build_option(option->name))
            strings_add_owned(
                &inquiry->next->doubts,
                string_format("CONFIG_%s is no longer set, and mitaudit does not know what it does",
                              option->name));
    }
}

/* Without a line to go by, a parameter may switch off anything or nothing. */
static void doubt_unread_lines(Inquiry *inquiry) {
    const Assessment *now = inquiry->now;

    FOREACH (reading, &inquiry->planned->readings) {
        if (!reading->accepted || parameters_contain(&now->snapshot.parameters, reading->parameter))
            continue;
        bool is_blind = now->snapshot.vulnerabilities.count == 0;
        FOREACH_REPORTED (flaw, now)
            FOREACH_PROTECTION (id, now->knowledge)
                is_blind |= !flaw->status.understood && protection_shows_in(now->knowledge, id, flaw->info) &&
                            inquiry->planned->settings.of[id].by == reading->parameter;
        if (is_blind)
            doubt(inquiry, reading->parameter, "bears on a status line that cannot be read");
    }
}

/* A later kernel may know a flaw that has no line yet, and switch off what the microcode does unasked. */
static void doubt_unreported_flaws(Inquiry *inquiry) {
    const Assessment *now = inquiry->now;
    const int running = kernel_version(now->snapshot.host.kernel),
              next = kernel_version(inquiry->next->snapshot.host.kernel);

    if (next < running || streq(now->snapshot.host.kernel, inquiry->next->snapshot.host.kernel))
        return;
    FOREACH (reading, &inquiry->planned->readings) {
        if (!reading->accepted || (reading->stance != STANCE_OFF && reading->stance != STANCE_NARROW))
            continue;
        const ProtectionId id = reading->known->protection_id;
        const Flaw *flaw = knowledge_protection(now->knowledge, id)->flaw;
        /* Otherwise each update within a series would raise the same doubt again. */
        const bool is_news = next / 1000 != running / 1000 ||
                             !parameters_contain(&now->snapshot.parameters, reading->parameter);
        if (is_news && protection_seen(now, id) == SEEN_ABSENT &&
            flaw_affects(flaw, &now->snapshot.cpu) == TRISTATE_YES)
            doubt(inquiry, reading->parameter,
                  "bears on a flaw that this CPU likely has, and that the running kernel does not report");
    }
}

void doubts_find(const Assessment *now, const Ruling *running, const BootPlan *plan, const Ruling *planned,
                 Assessment *next) {
    Inquiry inquiry = {now, running, plan, planned, next};

    doubt_values(&inquiry);
    doubt_cpu_bits(&inquiry, planned, &now->snapshot.parameters);
    doubt_cpu_bits(&inquiry, running, plan->parameters);
    doubt_kernel(&inquiry);
    doubt_lines(&inquiry);
    doubt_unread_lines(&inquiry);
    doubt_unreported_flaws(&inquiry);
    doubt_build_options(&inquiry);
    strings_clear(&inquiry.named);
}
