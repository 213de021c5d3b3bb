/* The flaw files: their examples, their names, and a site's own. */
#include "assess/examples.h"
#include "base/file.h"
#include "base/ini.h"
#include "knowledge/flaw_file.h"
#include "unit/verbs.h"

#define SHIPPED SOURCE_DIR "/conf/flaws"
#define DRIP_ON KABY_LAKE "drip=Mitigation: Microcode\n"
#define DRIP_OFF KABY_LAKE "drip=Vulnerable\n"

static char *drip_file(void) {
    return scratch_read(SOURCE_DIR, "tests/flaws/drip.conf");
}

static void add_drip(const char *folder) {
    AUTO_FREE char *text = drip_file();

    scratch_write(folder, "etc/flaws/drip.conf", text, 0644);
}

static void every_example_comes_out_as_its_file_says(void **state) {
    AUTO_STRINGS Strings problems = {0};

    (void)state;
    assert_true(examples_check(shipped_knowledge(), &problems) > 170);
    AUTO_FREE char *all = strings_join(&problems, "\n");
    assert_string_equal(all, "");
}

static void every_shipped_file_is_installed(void **state) {
    AUTO_FREE char *listed = scratch_read(SHIPPED, "meson.build");

    (void)state;
    FOREACH (flaw, &shipped_knowledge()->flaws) {
        AUTO_FREE char *quoted = string_format("'%s'", (*flaw)->name);
        assert_contains(listed, quoted);
    }
}

static void assert_names_lead_to(const Strings *names, const Flaw *flaw, const PartInfo *part) {
    FOREACH (name, names) {
        const FlawQuery found = knowledge_find(shipped_knowledge(), *name);
        if (found.flaw != flaw || found.part != part)
            fail_msg("'%s' of %s leads elsewhere", *name, flaw->name);
    }
}

static void every_flaw_and_part_is_found_by_each_of_its_names(void **state) {
    (void)state;
    FOREACH (each, &shipped_knowledge()->flaws) {
        const Flaw *flaw = *each;
        assert_names_lead_to(&(Strings){(char *[]){flaw->name, flaw->title}, 2}, flaw, NULL);
        assert_names_lead_to(&flaw->aliases, flaw, NULL);
        assert_names_lead_to(&flaw->cves, flaw, NULL);
        FOREACH (part, &flaw->parts) {
            assert_names_lead_to(&part->aliases, flaw, part);
            assert_names_lead_to(&part->cves, flaw, part);
        }
    }
    assert_null(knowledge_find(shipped_knowledge(), "").flaw);
}

/* Where a letter put into this line would break a join, or NULL. */
static const char *joining_name(const char *line) {
    static const char *const leads[] = {
        "[part ",
        "[parameter ",
        "[value ",
        "part = ",
        "further_parts = ",
        "protection = ",
        "follows = ",
        "mechanisms = ",
        "same_as = ",
        "runs = ",
        "traits = ",
        "level = ",
        "vectors = ",
        "cpu = ",
        "same_microcode_as = ",
        "switched_on_by = ",
    };

    FOREACH_ROW (lead, leads)
        if (starts_with(line, *lead))
            return line + strlen(*lead);
    return NULL;
}

/* Links the shipped files with one of them mistyped. */
static bool loads_with_typo(Knowledge *knowledge, Flaw **place, const char *text, size_t offset) {
    AUTO_FREE char *mistyped = string_format("%.*sq%s", (int)offset, text, text + offset);
    AUTO_STRINGS Strings problems = {0};
    Flaw *sound = *place, *culprit = NULL;
    Error error;

    *place = flaw_from_text(sound->path, mistyped, &problems);
    const bool loads = *place && knowledge_link(knowledge, &rule_names, &culprit, &error) >= 0;
    flaw_free(*place);
    *place = sound;
    return loads;
}

static size_t try_typos(Knowledge *knowledge, Flaw **place) {
    AUTO_FREE char *text = scratch_read("/", (*place)->path);
    size_t count = 0;

    for (const char *line = text; line; line = starts_with(strchr(line, '\n'), "\n")) {
        const char *name = joining_name(line);
        count += name != NULL;
        if (name && loads_with_typo(knowledge, place, text, (size_t)(name - text) + 1))
            fail_msg("%s loads with a typo in %.*s", (*place)->path, (int)strcspn(line, "\n"), line);
    }
    return count;
}

static void a_typo_in_any_joining_name_fails_at_load(void **state) {
    AUTO_STRINGS Strings problems = {0};
    AUTO_KNOWLEDGE Knowledge *knowledge = knowledge_load(SHIPPED, NULL, NULL, &rule_names, &problems);
    size_t count = try_typos(knowledge, &knowledge->common);

    (void)state;
    FOREACH (flaw, &knowledge->flaws)
        count += try_typos(knowledge, flaw);
    assert_true(count > 400);
}

static void an_invented_flaw_shows_in_every_verb(void **state) {
    const char *desk = *state;

    add_drip(desk);
    BOOT(desk, DRIP_ON);
    assert_int_equal(verb(desk, "config"), 0);
    assert_int_equal(verb(desk, "status cve-2027-0001 --json"), 0);
    assert_text(printed_at("title"), "Drip");
    assert_text(printed_at("verdict"), "mitigated");
    assert_int_equal(verb(desk, "cost --json"), 0);
    assert_contains(printed_at("not_included"), "drip");

    scratch_write(desk, "root/boot/grub/grub.cfg", "menuentry a {\nlinux /vmlinuz-6.12.9 drip=off\n}\n",
                  0644);
    assert_int_equal(verb(desk, "next-boot"), 1);
    assert_contains(printed(),
                    "The next boot will weaken the protection against Drip. Cause: new parameter drip=off.");

    BOOT(desk, DRIP_OFF, "drip=off");
    assert_int_equal(verb(desk, "check"), 2);
    assert_contains(printed(), "CRITICAL: Act now. Drip: left open by the boot parameter drip=off. Remove");
    assert_int_equal(verb(desk, "status --json"), 0);
    scratch_write(desk, "fleet/desk.json", printed(), 0644);
    assert_int_equal(verb(desk, "fleet %s/fleet --flaw leaky-tap --json", desk), 0);
    assert_text(printed_at("flaw.vulnerable"), "[\"desk\"]");

    static const char *const waivers[] = {"[waiver CVE-2027-0001]\nreason = x\n",
                                          "[waiver drip=off]\nreason = x\n"};
    FOREACH_ROW (waiver, waivers) {
        scratch_write(desk, "etc/mitaudit.conf", *waiver, 0644);
        assert_int_equal(verb(desk, "check"), 0);
    }
}

static void a_broken_site_file_is_named_and_skipped(void **state) {
    static const char *const cases[][3] = {
        {"[parameter drip]", "[parameter drip]\nprotection = drop",
         "drip.conf:14: unknown protection 'drop'; did you mean 'drip'?"},
        {"technique = microcode", "mechanisms = verv",
         "drip.conf:11: mechanisms: unknown mechanism 'verv'; did you mean 'verw'?"},
        {"technique = microcode", "part = SMP", "drip.conf:10: there is no [part SMP]"},
        {"example = drip=off", "", "this [parameter] needs 'example = ...'"},
        {"[parameter drip]", "[parameter nopti]", "another file already has the parameter 'nopti'"},
        {"CVE-2027-0001", "2027-1", "is not a number such as CVE-"},
        {"title", "titel", "did you mean 'title'?"},
    };
    const char *desk = *state;
    AUTO_FREE char *sound = drip_file();

    BOOT(desk, DRIP_ON);
    FOREACH_ROW (row, cases) {
        const char *at = strstr(sound, (*row)[0]);
        AUTO_FREE char *text =
            string_format("%.*s%s%s", (int)(at - sound), sound, (*row)[1], at + strlen((*row)[0]));
        scratch_write(desk, "etc/flaws/drip.conf", text, 0644);
        assert_int_equal(verb(desk, "config"), 2);
        assert_contains(printed(), (*row)[2]);
        assert_int_equal(verb(desk, "status --json"), 2);
        assert_text(printed_at("vulnerabilities.drip.cves"), "[]");
        assert_text(printed_at("vulnerabilities.meltdown.cves"), "[\"CVE-2017-5754\"]");
    }
}

static void config_tries_a_site_files_examples(void **state) {
    AUTO_FREE char *sound = drip_file();
    AUTO_FREE char *text = string_format("%s[phrase Bucket]\nexample = Mitigation: Mop\n", sound);

    scratch_write(*state, "etc/flaws/drip.conf", text, 0644);
    assert_int_equal(verb(*state, "config"), 2);
    assert_contains(printed(), "drip.conf:19: the phrase does not match in its example");
}

static void a_further_protection_leaves_the_flaws_own(void **state) {
    AUTO_FREE char *sound = drip_file();
    AUTO_FREE char *text = string_format("%s[protection drip_siblings]\npart = SMT\n", sound);

    scratch_write(*state, "etc/flaws/drip.conf", text, 0644);
    assert_int_equal(verb(*state, "config"), 0);
    BOOT(*state, DRIP_OFF, "drip=off");
    assert_int_equal(verb(*state, "check"), 2);
    assert_contains(printed(), "Drip: left open by the boot parameter drip=off");
}

#define SEEP "[flaw]\ntitle = Seep\neffect = leak\nfix = act\nsource = here\nhas_file = no\n"

static void a_site_flaw_without_a_file_goes_by_settings(void **state) {
    const char *desk = *state;

    scratch_write(desk, "etc/flaws/seep.conf",
                  SEEP "[fix a]\nremedy = parameter\nprotection = seep\n"
                       "[parameter seep]\nvalues_on = on\nexample = seep=on\n",
                  0644);
    assert_int_equal(verb(desk, "config"), 0);
    BOOT(desk, KABY_LAKE, "seep=on");
    verb(desk, "status seep --json");
    assert_text(printed_at("verdict"), "mitigated");

    scratch_write(desk, "etc/flaws/seep.conf", SEEP "[fix a]\nremedy = setting\nsmt_off = yes\n", 0644);
    scratch_write(desk, "root/sys/devices/system/cpu/smt/active", "1\n", 0644);
    assert_int_equal(verb(desk, "check"), 1);
    assert_contains(printed(), "Seep: SMT is on");
}

static void config_names_what_could_never_take_effect(void **state) {
    static const char *const cases[][2] = {
        {SEEP "[fix a]\nremedy = kernel\nbuild_option = CONFIG_SEEP\n", "without CONFIG_"},
        {SEEP "[build SEEP]\nother_names = CONFIG_OOZE\n", "without CONFIG_"},
        {SEEP "[fix a]\nremedy = microcode\nsame_microcode_as = reptar\n", "needs a flaw with a kernel file"},
        {SEEP "cves = CVE-2023-20593\n", "zenbleed.conf: 'CVE-2023-20593' is also a name in "},
        {SEEP "aliases = Downfall\n", "seep.conf: 'Downfall' is also a name in "},
    };

    FOREACH_ROW (row, cases) {
        scratch_write(*state, "etc/flaws/seep.conf", (*row)[0], 0644);
        assert_int_equal(verb(*state, "config"), 2);
        assert_contains(printed(), (*row)[1]);
    }
}

static void a_site_file_replaces_a_shipped_one_unless_it_is_broken(void **state) {
    static const char flaw[] = "[flaw]\ntitle = Ours\neffect = leak\nfix = wait\nsource = here\n";
    const char *desk = *state;

    BOOT(desk, KABY_LAKE);
    scratch_write(desk, "etc/flaws/srbds.conf", flaw, 0644);
    assert_int_equal(verb(desk, "status srbds --json"), 0);
    assert_text(printed_at("title"), "Ours");

    scratch_write(desk, "etc/flaws/spectre_v2.conf", flaw, 0644);
    assert_int_equal(verb(desk, "status spectre_v2 --json"), 2);
    assert_contains(printed(), "etc/flaws/spectre_v2.conf: ");
    assert_text(printed_at("title"), "Spectre v2");
}

static void without_flaw_files_lines_are_still_compared(void **state) {
    AUTO_STRINGS Strings problems = {0};
    AUTO_KNOWLEDGE Knowledge *none = knowledge_load(*state, NULL, NULL, &rule_names, &problems);
    CLEANUP(auditor_clear) Auditor auditor = {none, .config = config_defaults()};
    static const char *const boots[] = {
        KABY_LAKE, "mds=Mitigation: Clear CPU buffers; SMT vulnerable\nmeltdown=Vulnerable\n"};

    assert_int_equal(problems.count, 1);
    assert_contains(problems.items[0], "no flaw file could be read");
    FOREACH_ROW (lines, boots) {
        AUTO_SNAPSHOT Snapshot snapshot = make_snapshot("6.12", "", *lines);
        auditor_take_snapshot(&auditor, &snapshot);
    }
    assert_int_equal(assessment_flaw(&auditor.state.assessment, "mds")->verdict, VERDICT_PARTIAL);
    assert_int_equal(auditor.state.alerts.count, 1);
    assert_contains(auditor.state.alerts.items[0].message,
                    "weakened: gather_data_sampling, l1tf, meltdown and 7 more flaws");
}

static void learning_a_flaw_is_not_an_event(void **state) {
    const char *desk = *state;

    BOOT(desk, DRIP_OFF, "nosmt=force drip=off tsx=off");
    assert_int_equal(verb(desk, "daemon --once"), 0);
    add_drip(desk);
    BOOT(desk, DRIP_OFF, "nosmt=force drip=off tsx=off");
    assert_int_equal(verb(desk, "daemon --once"), 0);
    assert_contains(printed(), "Drip: left open by the boot parameter drip=off");
    assert_int_equal(verb(desk, "history --json"), 0);
    assert_lacks(printed(), "\"change\"");
    assert_lacks(printed(), "\"update\"");
}

static void learning_loses_no_alert(void **state) {
    const char *desk = *state;
    AUTO_FREE char *sound = drip_file();
    AUTO_FREE char *lenient =
        string_format("%s[phrase Mop]\nlevel = narrow\nexample = Mitigation: Mop\n", sound);

    scratch_write(desk, "etc/flaws/drip.conf", lenient, 0644);
    BOOT(desk, DRIP_ON);
    verb(desk, "daemon --once");
    BOOT(desk, KABY_LAKE "drip=Mitigation: Mop\n");
    verb(desk, "daemon --once");
    assert_int_equal(verb(desk, "check"), 2);

    add_drip(desk);
    for (int boot = 0; boot < 2; boot++) {
        BOOT(desk, KABY_LAKE "drip=Mitigation: Mop\n");
        verb(desk, "daemon --once");
        assert_int_equal(verb(desk, "check"), 2);
    }
    BOOT(desk, DRIP_ON);
    verb(desk, "daemon --once");
    assert_contains(printed(), "protection is back against Drip");
}

/* Only the first start after the learning sees the verdict move, so the later ones rest on the state. */
static void learning_closes_no_alert_about_a_gap(void **state) {
    const char *desk = *state;
    AUTO_FREE char *sound = drip_file();
    AUTO_FREE char *strict = string_format("%s[phrase Mop]\nlevel = off\ntraits = names_gap\n"
                                           "example = Mitigation: Mop\nexample_verdict = vulnerable\n",
                                           sound);

    scratch_write(desk, "etc/flaws/drip.conf", strict, 0644);
    BOOT(desk, KABY_LAKE);
    verb(desk, "daemon --once");
    BOOT(desk, KABY_LAKE "drip=Mitigation: Mop\n");
    verb(desk, "daemon --once");
    add_drip(desk);
    for (int boot = 0; boot < 3; boot++) {
        BOOT(desk, KABY_LAKE "drip=Mitigation: Mop\n");
        verb(desk, "daemon --once");
        assert_int_equal(verb(desk, "status --json"), 0);
        assert_text(printed_at("vulnerabilities.drip.verdict"), "mitigated");
        assert_text(printed_at("alerts.0.severity"), "warning");
    }
}

static void learning_disowns_no_probe_round(void **state) {
    AUTO_FREE char *site = path_join(*state, "etc/flaws");
    AUTO_STRINGS Strings problems = {0};
    AUTO_FREE char *sound = drip_file();
    AUTO_FREE char *text = string_format("%s[part main]\nmechanisms = verw_tsa\n", sound);

    scratch_write(site, "drip.conf", text, 0644);
    AUTO_KNOWLEDGE Knowledge *learned = knowledge_load(SHIPPED, NULL, site, &rule_names, &problems);
    CLEANUP(auditor_clear) Auditor auditor = {shipped_knowledge(), .config = config_defaults()};
    Snapshot first = make_snapshot("6.12", "", DRIP_ON), second = make_snapshot("6.12", "", DRIP_ON);
    Error error;

    auditor_take_snapshot(&auditor, &first);
    const Round round = make_round(&auditor.state.assessment, 1000);
    auditor_take_round(&auditor, &round);

    auditor.knowledge = learned;
    state_relearn(&auditor.state, learned);
    cmdline_parse(learned, "drip=on", &second.parameters, &error);
    auditor_take_snapshot(&auditor, &second);
    const Setup now = setup_of(&auditor.state.assessment);
    assert_false(setup_equal(&now, &round.setup));
    assert_non_null(rounds_latest(&auditor.state.rounds, &now));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_example_comes_out_as_its_file_says),
        cmocka_unit_test(every_shipped_file_is_installed),
        cmocka_unit_test(every_flaw_and_part_is_found_by_each_of_its_names),
        cmocka_unit_test(a_typo_in_any_joining_name_fails_at_load),
        scratch_test(an_invented_flaw_shows_in_every_verb),
        scratch_test(a_broken_site_file_is_named_and_skipped),
        scratch_test(config_tries_a_site_files_examples),
        scratch_test(a_further_protection_leaves_the_flaws_own),
        scratch_test(a_site_flaw_without_a_file_goes_by_settings),
        scratch_test(config_names_what_could_never_take_effect),
        scratch_test(a_site_file_replaces_a_shipped_one_unless_it_is_broken),
        scratch_test(without_flaw_files_lines_are_still_compared),
        scratch_test(learning_a_flaw_is_not_an_event),
        scratch_test(learning_loses_no_alert),
        scratch_test(learning_closes_no_alert_about_a_gap),
        scratch_test(learning_disowns_no_probe_round),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
