#include "unit/fixtures.h"

#define V1_ON "spectre_v1=Mitigation: usercopy/swapgs barriers and __user pointer sanitization\n"
#define V2_ON "spectre_v2=Mitigation: Retpolines; IBPB: conditional; BHI: Not affected\n"
#define V2_OFF "spectre_v2=Vulnerable; IBPB: disabled; BHI: Not affected\n"
#define PTI_ON "meltdown=Mitigation: PTI\n"
#define PTI_OFF "meltdown=Vulnerable\n"
#define ON V2_ON PTI_ON
#define OFF V2_OFF PTI_OFF

static void only_mitigation_parameters_are_kept(void **state) {
    static const char *const cases[][2] = {
        {"root=UUID=1 ro  nopti\tmds=off\n", "nopti mds=off"},
        {"\"mds=off\" l1tf=\"off\" 'tsx=on'", "mds=off l1tf=off 'tsx=on'"},
        {"dyndbg=\"file a mds=off\" initrd=\\a\\b.img", ""},
        {"nosmp nosmap nosmep nopat nopcid tsc=reliable pci=noaer md=0 mce=off kvm.ignore_msrs=1", ""},
        {"mitigations=\"off password=secret", "mitigations=off ..."},
        {"Mitigations=off mitigation=off --mitigations=off no_pti meltdown=off",
         "Mitigations=off mitigation=off --mitigations=off no_pti meltdown=off"},
        {"console=ttyS0,115200n8spectre_v2=off quietnosmt key=secretmitigations=on", "spectre_v2=off nosmt"},
        {"i915.mitigations=off xpti=off other=a,nosmt", ""},
    };

    (void)state;
    FOREACH_ROW (row, cases) {
        AUTO_SNAPSHOT Snapshot snapshot = make_snapshot("6.12", (*row)[0], "");
        AUTO_FREE char *kept = parameters_join(&snapshot.parameters);
        assert_string_equal(kept, (*row)[1]);
    }
}

/* Kernel, command line, status lines, effects, and a part of the first one's reason. */
static const char *const effect_cases[][5] = {
    {"6.12", "mitigations=off", OFF, "applied", ""},
    {"6.12", "nopti mitigations=off", OFF, "redundant applied", "mitigations=off already implies"},
    {"6.12", "mitigations=off mitigations=off", OFF, "applied redundant", ""},
    {"6.12", "mitigations=OFF", ON, "ignored", "case-sensitive"},
    {"6.12", "mitigation=off", ON, "ignored", "nearest is 'mitigations'"},
    {"6.12", "mitigations", ON, "ignored", "needs a value"},
    {"6.12", "spectre_v1=off", V1_ON, "ignored", "nospectre_v1"},
    {"6.12", "-- mitigations=off", ON, "ignored", "after '--'"},
    {"4.15", "mitigations=off nopti", V2_ON PTI_OFF, "ignored applied", "did not take"},
    {"6.12", "mitigations=off mitigations=auto", ON, "overridden applied", "mitigations=auto wins"},
    {"7.3", "mitigations=off mitigations=auto", OFF, "applied overridden", ""},
    {"6.12", "pti=on mitigations=off", OFF, "overridden applied", ""},
    {"6.1", "pti=on mitigations=off", V2_OFF PTI_ON, "applied applied", ""},
    {"6.12", "spectre_v2=on nospectre_v2", V2_OFF, "overridden applied", ""},
    {"6.12", "nospectre_v2 spectre_v2=on", V2_OFF, "applied overridden", ""},
    {"6.12", "spectre_v2_user=on spectre_v2=off", V2_OFF, "overridden applied", ""},
    {"6.12", "spectre-v2=off", V2_ON, "ignored", "underscores"},
    {"6.18", "spectre-v2=off", V2_OFF, "applied", ""},
    {"6.12", "spectre_v2=\"off\"", V2_ON, "ignored", "without quotes"},
    {"6.1", "-- nopti", V2_ON PTI_OFF, "applied", ""},
    {"6.1", "x=\"a nopti b\"", V2_ON PTI_OFF, "applied", ""},
    {"6.12", "-- nopti", V2_ON PTI_OFF, "applied", ""}, /* a backport; the line decides */
    {"6.12", "nopti", "meltdown=Not affected\n", "redundant", "not affected"},
    {"5.4", "retbleed=off", ON, "ignored", "does not know"},
    {"6.12", "spectre_v2=off noibrs", V2_OFF, "applied overridden", ""},
    {"6.12", "spectre_v2_user=off spectre_v2=on", "spectre_v2=Mitigation: IBRS; IBPB: always-on\n",
     "overridden applied", ""},
    {"6.12", "kvm.nx_huge_pages=no", "itlb_multihit=KVM: Vulnerable\n", "applied", ""},
    {"6.12", "mitigations=off,nosmt", ON, "ignored", "do not know this value"},
    {"7.3", "mitigations=off,nosmt", OFF, "applied", ""},
    {"6.12", "kpti=0", ON, "ignored", "does not exist on x86"},
    {"6.12", "mitigations=auto,no_user_kernel", ON, "ignored", "6.17"},
    {"6.18", "mitigations=auto,no_user_kernel", V2_ON PTI_OFF, "applied", ""},
    {"6.12", "retbleed=unret,nosmt", "retbleed=Mitigation: untrained return thunk; SMT disabled\n", "applied",
     ""},
    {"6.12", "console=tty0spectre_v2=off", V2_ON, "ignored", "glued"},
    {"7.3", "mitigations=no_user_kernel", ON, "ignored", "comma"},
    {"7.3", "mitigations=auto mitigations=off mitigations=auto", OFF, "overridden applied overridden", ""},
    {"7.3", "mitigations=auto,no_user_kernel mitigations=auto,no_user_user",
     V2_ON PTI_OFF "spec_store_bypass=Vulnerable\n", "applied applied", ""},
    {"7.3", "mitigations=auto,no_guest_guest", ON, "redundant", "nothing that this CPU needs"},
    {"7.3", "mitigations=,no_user_kernel,no_guest_guest mitigations=,no_user_kernel", V2_ON PTI_OFF,
     "applied redundant", ""},
    {"6.17", "mitigations=off pti=on", V2_OFF PTI_ON, "applied applied", ""},
    {"6.12", "pti=on", "meltdown=Not affected\n", "applied", ""},
    {"6.12", "pti=auto", "meltdown=Not affected\n", "redundant", "not affected"},
    {"6.12", "spectre_v2=eibrs", V2_ON, "ignored", "no enhanced IBRS"},
    {"6.1", "retbleed=stuff", V2_ON "retbleed=Vulnerable\n", "ignored", "too old"},
    {"6.17", "microcode=dis_ucode_ldr", ON, "ignored", "too old"},
    {"6.18", "microcode=dis_ucode_ldr,force_minrev microcode=force_minrev", ON, "applied applied", ""},
    {"6.17", "microcode.amd_sha_check=off", ON, "applied", ""},
    {"6.12", "mds=off",
     "mds=Mitigation: Clear CPU buffers; SMT vulnerable\ntsx_async_abort=Mitigation: Clear CPU buffers\n",
     "overridden", "tsx_async_abort keeps"},
};

static void effects(void **state) {
    (void)state;
    FOREACH_ROW (row, effect_cases) {
        AUTO_ASSESSMENT Assessment machine = make_assessment((*row)[0], (*row)[1], (*row)[2]);
        AUTO_TEXT Text found = {0};
        FOREACH (parameter, &machine.effects) {
            text_separate(&found, " ");
            text_add(&found, "%s", effect_names[parameter->effect]);
        }
        if (!streq(found.data, (*row)[3]) || !strstr(machine.effects.items[0].reason, (*row)[4]))
            fail_msg("'%s' on %s is %s", (*row)[1], (*row)[0], text_string(&found));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(only_mitigation_parameters_are_kept),
                                       cmocka_unit_test(effects)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
