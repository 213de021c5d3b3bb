#include "assess/assess.h"

#include "assess/cpu_lists.h"
#include "assess/derived.h"
#include "assess/effects.h"
#include "assess/mechanisms.h"
#include "assess/remember.h"

/* Some captures lack /proc/cpuinfo, but these words appear on one architecture only. */
static const struct {
    const char *word;
    Architecture architecture;
} architecture_hints[] = {
    {"swapgs", ARCHITECTURE_X86},        {"etpoline", ARCHITECTURE_X86},
    {"STIBP", ARCHITECTURE_X86},         {"IBRS", ARCHITECTURE_X86},
    {"PTE Inversion", ARCHITECTURE_X86}, {"CPU buffers", ARCHITECTURE_X86},
    {"CSV2", ARCHITECTURE_ARM},          {"predictor hardening", ARCHITECTURE_ARM},
    {"RFI Flush", ARCHITECTURE_POWERPC}, {"ori31", ARCHITECTURE_POWERPC},
    {"etokens", ARCHITECTURE_S390},      {"trampolines", ARCHITECTURE_S390},
};

static void guess_architecture(Snapshot *snapshot) {
    FOREACH (vulnerability, &snapshot->vulnerabilities)
        FOREACH_ROW (hint, architecture_hints)
            if (snapshot->cpu.architecture == ARCHITECTURE_UNKNOWN &&
                strstr(or_empty(vulnerability->raw), hint->word))
                snapshot->cpu.architecture = hint->architecture;
}

static AssessedFlaw *add_flaw(Assessment *assessment, const char *name, FlawOrigin origin, const char *line) {
    AssessedFlaw *flaw = LIST_ADD(&assessment->flaws);

    STRING_SET(flaw->name, name);
    flaw->info = knowledge_flaw(assessment->knowledge, name);
    flaw->origin = origin;
    flaw->line = string_copy(line);
    flaw->status = status_parse(assessment->knowledge, flaw->info, line);
    flaw->verdict = flaw->status.verdict;
    flaw->readable = flaw->status.understood;
    if (flaw->info && origin != FLAW_FROM_FILE)
        flaw->affected = flaw_affects(flaw->info, &assessment->snapshot.cpu);
    else if (flaw->verdict == VERDICT_NOT_AFFECTED && denial_is_stale(flaw->info, &assessment->snapshot))
        flaw->affected = TRISTATE_YES;
    return flaw;
}

static int compare_names(const void *a, const void *b) {
    return strcmp(((const AssessedFlaw *)a)->name, ((const AssessedFlaw *)b)->name);
}

static void add_flaws(Assessment *assessment) {
    FOREACH (vulnerability, &assessment->snapshot.vulnerabilities)
        add_flaw(assessment, vulnerability->name, FLAW_FROM_FILE, vulnerability->raw)->problem =
            vulnerability->problem;
    FOREACH (info, &assessment->knowledge->flaws)
        if (!snapshot_find(&assessment->snapshot, (*info)->name))
            add_flaw(assessment, (*info)->name, (*info)->has_file ? FLAW_ABSENT : FLAW_DERIVED, NULL);
    LIST_SORT(&assessment->flaws, compare_names);
}

/* The Spectre v2 line has an IBPB field wherever the microcode offers that, and IBRS came with it. */
static bool lacks_branch_controls(const Assessment *assessment) {
    const AssessedFlaw *v2 = assessment_flaw_of(assessment, PROTECTION_SPECTRE_V2);

    return v2 && status_has_parts(&v2->status) && !v2->status.hides_parts &&
           !status_part(&v2->status, PART_IBPB);
}

/* The microcode of early 2018 brought IBPB, and SSBD came some months later. */
static bool lacks_only_ssbd(const Cpu *cpu) {
    return cpu_has_flag(cpu, "ibpb") == TRISTATE_YES && cpu_has_flag(cpu, "ssbd") == TRISTATE_NO;
}

static bool needs_branch_controls(const Assessment *assessment, const AssessedFlaw *flaw) {
    /* AMD's defence against Retbleed is a thunk, which needs no microcode. */
    return protection_shows_in(assessment->knowledge, PROTECTION_VMSCAPE, flaw->info) ||
           (protection_shows_in(assessment->knowledge, PROTECTION_RETBLEED, flaw->info) &&
            streq(assessment->snapshot.cpu.signature.vendor, VENDOR_INTEL));
}

static bool lacks_microcode(const Assessment *assessment, const AssessedFlaw *flaw) {
    const Architecture architecture = assessment->snapshot.cpu.architecture;

    if (!status_has_parts(&flaw->status) || flaw->status.verdict == VERDICT_MITIGATED ||
        (architecture != ARCHITECTURE_X86 && architecture != ARCHITECTURE_UNKNOWN))
        return false;
    /* The store bypass line gives no reason. If the kernel protects against Spectre, it is the microcode. */
    if (protection_shows_in(assessment->knowledge, PROTECTION_SSB, flaw->info))
        return architecture == ARCHITECTURE_X86 &&
               (protection_level(assessment, PROTECTION_SPECTRE_V2) != LEVEL_OFF ||
                lacks_branch_controls(assessment) || lacks_only_ssbd(&assessment->snapshot.cpu));
    if (flaw->status.verdict == VERDICT_VULNERABLE && needs_branch_controls(assessment, flaw))
        return lacks_branch_controls(assessment);
    return flaw->status.no_microcode || (flaw->info && flaw->info->about_microcode);
}

static void explain_gaps(const Assessment *assessment, AssessedFlaw *flaw) {
    LIST_CLEAR(&flaw->openings);
    const Phrase *phrase =
        knowledge_phrase_of_technique(assessment->knowledge, flaw->info, PART_MAIN, flaw_technique(flaw));
    flaw->outdated = phrase && phrase->outdated && flaw->verdict != VERDICT_VULNERABLE ? phrase : NULL;
    flaw->lacks_microcode = lacks_microcode(assessment, flaw);
    FOREACH_PROTECTION (id, assessment->knowledge) {
        const Parameter *by = protection_opened_by(assessment, id, flaw);
        if (by)
            *LIST_ADD(&flaw->openings) = (Opening){id, by};
    }
}

static void add_unreported_technique(const Assessment *assessment, ProtectionId id) {
    const Parameter *by = assessment->kernel.of[id].by;
    const ValueInfo *value = by ? knowledge_value(assessment->knowledge, by->name, by->value) : NULL;

    if (!value || !value->runs || !level_is_running(protection_level(assessment, id)))
        return;
    AssessedFlaw *flaw = assessment_flaw_of(assessment, id);
    const Phrase *phrase =
        knowledge_phrase_of_technique(assessment->knowledge, flaw->info,
                                      knowledge_protection(assessment->knowledge, id)->part, value->runs);
    const Part part = phrase ? part_of_phrase(assessment->knowledge, flaw->info, phrase) : (Part){0};
    if (phrase)
        status_set_part(&flaw->status, &part);
}

void assessment_conclude(Assessment *assessment) {
    effects_find(assessment);
    FOREACH_PROTECTION (id, assessment->knowledge)
        add_unreported_technique(assessment, id);
    FOREACH_REPORTED (flaw, assessment)
        explain_gaps(assessment, flaw);
    FOREACH (flaw, &assessment->flaws)
        if (flaw->origin == FLAW_DERIVED)
            derived_judge(assessment, flaw);
    mechanisms_find(assessment);
}

Assessment assessment_begin(const Knowledge *knowledge, Snapshot *snapshot) {
    Assessment assessment = {knowledge, TAKE(*snapshot)};

    guess_architecture(&assessment.snapshot);
    add_flaws(&assessment);
    remember_stored_lines(&assessment);
    return assessment;
}

static void explain_lines(Assessment *assessment, const uint64_t *build) {
    const BootLines lines = assessment_lines(assessment);

    kernel_model_clear(&assessment->kernel);
    assessment->kernel = kernel_model_explain(&lines, &assessment->snapshot, build);
}

Assessment assess(const Knowledge *knowledge, Snapshot *snapshot, const Assessment *earlier) {
    const bool knows_build =
        earlier && earlier->kernel.knows_build && snapshot_same_kernel(snapshot, &earlier->snapshot);
    const uint64_t *build = knows_build ? &earlier->kernel.known_build : NULL;

    if (earlier)
        remember_files(snapshot, &earlier->snapshot);

    Assessment assessment = assessment_begin(knowledge, snapshot);
    explain_lines(&assessment, build);
    /* What may be carried over depends on the decisions, and those on what was carried over. */
    if (earlier && remember_earlier_lines(&assessment, earlier))
        explain_lines(&assessment, build);
    assessment_conclude(&assessment);
    return assessment;
}

void assessment_take_build(Assessment *assessment, const BuildOptions *options) {
    KernelModel *model = &assessment->kernel;

    if (!options->installed || !model->is_x86)
        return;

    const uint64_t build = x86_build_of(assessment->knowledge, options, NULL);
    if (build != model->known_build || build != model->fit.machine.build) {
        explain_lines(assessment, &build);
        assessment_conclude(assessment);
    }
    model->knows_build = true;
}
