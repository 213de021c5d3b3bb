#include "knowledge/flaw_file.h"

#include "base/file.h"
#include "base/ini.h"
#include "knowledge/keys.h"

#define NAME_LIMIT_BYTES 63
#define SECTION_LIMIT 512
#define ANY_ARCHITECTURE (~0U)

static const char *const level_words[] = {
    [LEVEL_UNKNOWN] = "hidden",      [LEVEL_UNAFFECTED] = "unaffected", [LEVEL_OFF] = "off",
    [LEVEL_ATTEMPTED] = "attempted", [LEVEL_NARROW] = "narrow",         [LEVEL_FULL] = "full",
};
static const char *const setting_words[] = {
    [LEVEL_FULL] = "on", [LEVEL_NARROW] = "narrow", [LEVEL_OFF] = "off"};

/* In the order of the bits of Trait and of Vector. */
static const char *const trait_words[] = {
    "names_gap",         "comes_and_goes",  "runs_anyway",
    "only_with_kvm",     "absence_is_safe", "no_microcode",
    "closes_smt",        "always_partial",  "survives_mitigations_off",
    "technique_unnamed",
};
static const char *const vector_words[] = {"user_kernel", "user_user", "guest_host", "guest_guest"};

#define REQUIRED .required = true

static const Key flaw_keys[] = {
    {"title", KEY_TEXT, offsetof(Flaw, title), REQUIRED},
    {"aliases", KEY_NAMES, offsetof(Flaw, aliases)},
    {"cves", KEY_CVES, offsetof(Flaw, cves)},
    {"effect", KEY_TEXT, offsetof(Flaw, effect), REQUIRED},
    {"fix", KEY_TEXT, offsetof(Flaw, fix), REQUIRED},
    {"architectures", KEY_BITS, offsetof(Flaw, architectures), KEY_WORDS_FROM(architecture_names)},
    {"has_file", KEY_BOOL, offsetof(Flaw, has_file)},
    {"about_microcode", KEY_BOOL, offsetof(Flaw, about_microcode)},
    {"needs_privilege", KEY_BOOL, offsetof(Flaw, needs_privilege)},
    {"without_microcode", KEY_TEXT, offsetof(Flaw, without_microcode)},
    {"no_microcode_before", KEY_MONTH, offsetof(Flaw, no_microcode_before)},
    {"source", KEY_LINES, offsetof(Flaw, sources), REQUIRED},
};

static const Key snapshot_keys[] = {
    {"cpu_flags", KEY_WORDS, offsetof(Flaw, cpu_flags)},
    {"build_options", KEY_WORDS, offsetof(Flaw, build_options)},
};

static const Key group_keys[] = {
    {"cpu", KEY_CPUS, offsetof(CpuGroup, cpus), REQUIRED},
    {"needs_flag", KEY_TEXT, offsetof(CpuGroup, needs_flag)},
    {"needs_hybrid", KEY_BOOL, offsetof(CpuGroup, needs_hybrid)},
    {"certain", KEY_BOOL, offsetof(CpuGroup, certain)},
    {"kernels", KEY_VERSIONS, offsetof(CpuGroup, kernels.stable)},
    {"kernels_from", KEY_VERSION, offsetof(CpuGroup, kernels.from)},
};

static const Key part_keys[] = {
    {"aliases", KEY_NAMES, offsetof(PartInfo, aliases)},
    {"cves", KEY_CVES, offsetof(PartInfo, cves)},
    {"unaffected_cpu", KEY_CPUS, offsetof(PartInfo, unaffected)},
    {"covers_line", KEY_BOOL, offsetof(PartInfo, covers_line)},
    {"follows_smt", KEY_BOOL, offsetof(PartInfo, follows_smt)},
    {"mechanisms", KEY_MECHANISMS, offsetof(PartInfo, mechanisms)},
    {"when_open", KEY_TEXT, offsetof(PartInfo, when_open)},
    {"when_lost", KEY_TEXT, offsetof(PartInfo, when_lost)},
    {"when_added", KEY_TEXT, offsetof(PartInfo, when_added)},
    {"when_dropped", KEY_TEXT, offsetof(PartInfo, when_dropped)},
    {"switched_by", KEY_TEXT, offsetof(PartInfo, switched_by)},
};

static const Key phrase_keys[] = {
    {"example", KEY_TEXT, offsetof(Phrase, example), REQUIRED},
    {"example_verdict", KEY_CHOICE, offsetof(Phrase, example_verdict), KEY_WORDS_FROM(verdict_names)},
    {"same_as", KEY_TEXT, offsetof(Phrase, same_as)},
    {"part", KEY_TEXT, offsetof(Phrase, part)},
    {"technique", KEY_TEXT, offsetof(Phrase, technique)},
    {"level", KEY_CHOICE, offsetof(Phrase, level), KEY_WORDS_FROM(level_words)},
    {"traits", KEY_BITS, offsetof(Phrase, traits), KEY_WORDS_FROM(trait_words)},
    {"mechanisms", KEY_MECHANISMS, offsetof(Phrase, mechanisms)},
    {"outdated", KEY_TEXT, offsetof(Phrase, outdated)},
};

static const Key protection_keys[] = {
    {"part", KEY_TEXT, offsetof(Protection, part)},
    {"further_parts", KEY_NAMES, offsetof(Protection, further_parts)},
    {"vectors", KEY_BITS, offsetof(Protection, vectors), KEY_WORDS_FROM(vector_words)},
    {"follows", KEY_TEXT, offsetof(Protection, follows)},
    {"indirect", KEY_BOOL, offsetof(Protection, indirect)},
};

static const Key parameter_keys[] = {
    {"protection", KEY_TEXT, offsetof(ParameterInfo, protection)},
    {"architectures", KEY_BITS, offsetof(ParameterInfo, architectures), KEY_WORDS_FROM(architecture_names)},
    {"alone", KEY_CHOICE, offsetof(ParameterInfo, alone), KEY_WORDS_FROM(setting_words)},
    {"any_value", KEY_CHOICE, offsetof(ParameterInfo, any_value), KEY_WORDS_FROM(setting_words)},
    {"values_off", KEY_WORDS, offsetof(ParameterInfo, off)},
    {"values_narrow", KEY_WORDS, offsetof(ParameterInfo, narrow)},
    {"values_on", KEY_WORDS, offsetof(ParameterInfo, on)},
    {"list_additions", KEY_WORDS, offsetof(ParameterInfo, additions)},
    {"since", KEY_VERSION, offsetof(ParameterInfo, since)},
    {"early_parser_before", KEY_VERSION, offsetof(ParameterInfo, early_until)},
    {"beats_valued_form", KEY_BOOL, offsetof(ParameterInfo, beats_valued_form)},
    {"yields", KEY_BOOL, offsetof(ParameterInfo, yields)},
    {"example", KEY_TEXT, offsetof(ParameterInfo, example), REQUIRED},
    {"example_line", KEY_TEXT, offsetof(ParameterInfo, example_line)},
};

static const Key value_keys[] = {
    {"same_as", KEY_TEXT, offsetof(ValueInfo, same_as)},
    {"runs", KEY_TEXT, offsetof(ValueInfo, runs)},
    {"stops_smt", KEY_BOOL, offsetof(ValueInfo, stops_smt)},
    {"caveat", KEY_TEXT, offsetof(ValueInfo, caveat)},
    {"may_need", KEY_TEXT, offsetof(ValueInfo, may_need)},
};

static const Key build_keys[] = {
    {"other_names", KEY_WORDS, offsetof(BuildRule, other_names)},
    {"protection", KEY_TEXT, offsetof(BuildRule, protection)},
    {"sets_default_only", KEY_BOOL, offsetof(BuildRule, sets_default_only)},
    {"switched_on_by", KEY_TEXT, offsetof(BuildRule, switched_on_by)},
};

static const Key servicing_keys[] = {
    {"last_microcode", KEY_MONTHS_FOR, offsetof(Flaw, last_microcode)},
};

static const Key gap_keys[] = {
    {"part", KEY_TEXT, offsetof(Gap, part)},
    {"architectures", KEY_BITS, offsetof(Gap, architectures), KEY_WORDS_FROM(architecture_names)},
    {"only_with_kvm", KEY_BOOL, offsetof(Gap, only_with_kvm)},
    {"harmless", KEY_BOOL, offsetof(Gap, harmless)},
    {"remedy", KEY_CHOICE, offsetof(Gap, remedy), KEY_WORDS_FROM(remedy_names)},
    {"problem", KEY_TEXT, offsetof(Gap, problem), REQUIRED},
    {"action", KEY_TEXT, offsetof(Gap, action), REQUIRED},
};

static const Key fix_keys[] = {
    {"remedy", KEY_CHOICE, offsetof(Fix, remedy), REQUIRED, KEY_WORDS_FROM(remedy_names)},
    {"cpu", KEY_CPUS, offsetof(Fix, cpus)},
    {"revision", KEY_REVISIONS_FOR, offsetof(Fix, revisions)},
    {"proves_only", KEY_BOOL, offsetof(Fix, proves_only)},
    {"flag", KEY_TEXT, offsetof(Fix, flag)},
    {"hidden_flag", KEY_TEXT, offsetof(Fix, hidden_flag)},
    {"bug", KEY_TEXT, offsetof(Fix, bug)},
    {"build_option", KEY_TEXT, offsetof(Fix, build_option)},
    {"same_microcode_as", KEY_TEXT, offsetof(Fix, same_microcode_as)},
    {"protection", KEY_TEXT, offsetof(Fix, protection)},
    {"smt_off", KEY_BOOL, offsetof(Fix, smt_off)},
    {"kernels", KEY_VERSIONS, offsetof(Fix, kernels.stable)},
    {"kernels_from", KEY_VERSION, offsetof(Fix, kernels.from)},
    {"leaves_smt_open", KEY_BOOL, offsetof(Fix, leaves_smt_open)},
    {"when_unknown", KEY_TEXT, offsetof(Fix, when_unknown)},
};

static const Key hidden_keys[] = {
    {"effect", KEY_TEXT, offsetof(HiddenCve, effect), REQUIRED},
    {"kernels", KEY_VERSIONS, offsetof(HiddenCve, kernels.stable)},
    {"kernels_from", KEY_VERSION, offsetof(HiddenCve, kernels.from)},
};

/* Any section may say where its facts come from. */
static const Key source_key = {"source", KEY_NOTE};

static void preset_phrase(void *row) {
    *(Phrase *)row =
        (Phrase){.part = string_copy(PART_MAIN), .level = LEVEL_FULL, .example_verdict = VERDICT_MITIGATED};
}

static void preset_protection(void *row) {
    *(Protection *)row = (Protection){.part = string_copy(PART_MAIN), .vectors = VECTOR_ANY};
}

static void preset_parameter(void *row) {
    *(ParameterInfo *)row = (ParameterInfo){.architectures = ANY_ARCHITECTURE};
}

static void preset_gap(void *row) {
    *(Gap *)row =
        (Gap){.part = string_copy(PART_MAIN), .architectures = ANY_ARCHITECTURE, .remedy = REMEDY_SETTING};
}

typedef struct Section {
    const char *name;
    const Key *keys;
    size_t key_count;
    /* The list in Flaw that gets a row for each such section. Without rows, the keys are the flaw's own. */
    size_t list_offset;
    size_t row_size;
    bool needs_name;
    void (*preset)(void *row);
} Section;

#define KEYS(table) (table), ELEMENTS(table)
#define ROWS(list) offsetof(Flaw, list), sizeof(__typeof__(*((Flaw *)NULL)->list.items))

static const Section sections[] = {
    {"flaw", KEYS(flaw_keys)},
    {"snapshot", KEYS(snapshot_keys)},
    {"servicing", KEYS(servicing_keys)},
    {"affected", KEYS(group_keys), ROWS(affected)},
    {"unaffected", KEYS(group_keys), ROWS(unaffected)},
    {"unfixable", KEYS(group_keys), ROWS(unfixable)},
    {"part", KEYS(part_keys), ROWS(parts), true},
    {"phrase", KEYS(phrase_keys), ROWS(phrases), true, preset_phrase},
    {"protection", KEYS(protection_keys), ROWS(protections), true, preset_protection},
    {"parameter", KEYS(parameter_keys), ROWS(parameters), true, preset_parameter},
    {"value", KEYS(value_keys), ROWS(values), true},
    {"build", KEYS(build_keys), ROWS(builds), true},
    {"gap", KEYS(gap_keys), ROWS(gaps), true, preset_gap},
    {"fix", KEYS(fix_keys), ROWS(fixes), true},
    {"hidden", KEYS(hidden_keys), ROWS(hidden), true},
};

/* Any of Flaw's lists. Each row begins with its Heading. */
typedef struct __attribute__((may_alias)) Rows {
    char *items;
    size_t count;
} Rows;

static Rows *rows_of(Flaw *flaw, const Section *section) {
    return (Rows *)((char *)flaw + section->list_offset);
}

static Heading *row_at(const Rows *rows, const Section *section, size_t index) {
    return (Heading *)(rows->items + index * section->row_size);
}

static void clear_keys(const Section *section, void *object) {
    for (size_t i = 0; i < section->key_count; i++)
        key_clear(&section->keys[i], object);
}

void flaw_free(Flaw *flaw) {
    if (!flaw)
        return;
    FOREACH_ROW (section, sections) {
        if (section->row_size == 0) {
            clear_keys(section, flaw);
            continue;
        }
        Rows *rows = rows_of(flaw, section);
        for (size_t i = 0; i < rows->count; i++) {
            free(row_at(rows, section, i)->name);
            clear_keys(section, row_at(rows, section, i));
        }
        free(rows->items);
    }
    free(flaw->name);
    free(flaw->path);
    free(flaw);
}

typedef struct Loader {
    Flaw *flaw;
    Strings *problems;
    const Section *section; /* the one being read */
    void *object;
    unsigned line_number;
    uint32_t keys_seen;
} Loader;

static void finish_section(Loader *loader) {
    const Section *section = TAKE(loader->section);

    for (size_t i = 0; section && i < section->key_count; i++)
        if (section->keys[i].required && !(loader->keys_seen & 1U << i))
            strings_add_owned(loader->problems,
                              string_format("%s:%u: this [%s] needs '%s = ...'", loader->flaw->path,
                                            loader->line_number, section->name, section->keys[i].name));
}

static int add_row(Loader *loader, const Section *section, const IniLine *line, Error *error) {
    Rows *rows = rows_of(loader->flaw, section);

    if (section->needs_name && is_empty(line->argument))
        return error_set(error, EINVAL, "this section needs a name: [%s NAME]", section->name);
    if (rows->count == SECTION_LIMIT)
        return error_set(error, E2BIG, "more than the limit of %d [%s] sections", SECTION_LIMIT,
                         section->name);
    for (size_t i = 0; section->needs_name && i < rows->count; i++)
        if (streq(row_at(rows, section, i)->name, line->argument))
            return error_set(error, EEXIST, "[%s %.80s] stands twice", section->name, line->argument);

    rows->items = list_grow(rows->items, rows->count, section->row_size);
    Heading *row = row_at(rows, section, rows->count++);
    if (section->preset)
        section->preset(row);
    *row = (Heading){string_copy(line->argument), line->number};
    loader->object = row;
    return 0;
}

static int start_section(Loader *loader, const IniLine *line, Error *error) {
    AUTO_TEXT Text choices = {0};

    finish_section(loader);
    FOREACH_ROW (section, sections) {
        if (!streq(section->name, line->section))
            continue;
        loader->object = loader->flaw;
        const int r = section->row_size > 0 ? add_row(loader, section, line, error) : 0;
        loader->section = r < 0 ? NULL : section;
        loader->line_number = line->number;
        loader->keys_seen = 0;
        return r;
    }
    FOREACH_ROW (section, sections)
        text_add(&choices, "%s%s", choices.length > 0 ? " " : "", section->name);
    return ini_unknown(error, "section", line->section, choices.data);
}

static int take_key(Loader *loader, const IniLine *line, Error *error) {
    const Section *section = loader->section;
    AUTO_TEXT Text choices = {0};

    for (size_t i = 0; i < section->key_count; i++) {
        const Key *key = &section->keys[i];
        if (!streq(key->name, line->key))
            continue;
        if (loader->keys_seen & 1U << i && !key_may_repeat(key))
            return error_set(error, EEXIST, "'%s' stands twice in this section", key->name);
        loader->keys_seen |= 1U << i;
        const int r = key_read(key, line->value, loader->object, error);
        return r < 0 ? error_prefix(error, r, key->name) : 0;
    }
    if (streq(line->key, source_key.name))
        return key_read(&source_key, line->value, loader->object, error);
    for (size_t i = 0; i < section->key_count; i++)
        text_add(&choices, "%s%s", i > 0 ? " " : "", section->keys[i].name);
    return ini_unknown(error, "key", line->key, text_string(&choices));
}

static int take_line(void *userdata, const IniLine *line, Error *error) {
    if (line->unreadable)
        return 0;
    return line->key ? take_key(userdata, line, error) : start_section(userdata, line, error);
}

/* The one with the flaw's name, or else the first that shows in the line's main part. */
static const Protection *own_protection(const Flaw *flaw) {
    FOREACH (protection, &flaw->protections)
        if (streq(protection->heading.name, flaw->name))
            return protection;
    FOREACH (protection, &flaw->protections)
        if (!protection->part || streq(protection->part, PART_MAIN))
            return protection;
    return NULL;
}

/* A flaw's own protection needs no section, and its parameters need not name it. */
static void add_defaults(Flaw *flaw) {
    const Protection *own = own_protection(flaw);

    if (!own && (flaw->has_file || flaw->parameters.count > 0 || flaw->builds.count > 0)) {
        Protection *added = LIST_ADD(&flaw->protections);
        preset_protection(added);
        added->heading.name = string_copy(flaw->name);
        own = added;
    }
    const char *own_name = own ? own->heading.name : NULL;
    FOREACH (parameter, &flaw->parameters)
        if (!parameter->protection)
            parameter->protection = string_copy(own_name);
    FOREACH (rule, &flaw->builds)
        if (!rule->protection)
            rule->protection = string_copy(own_name);
    FOREACH (protection, &flaw->protections) {
        protection->flaw = streq(flaw->name, FLAW_COMMON) ? NULL : flaw;
        if (!protection->part)
            protection->part = string_copy(PART_MAIN);
    }
}

static const char *what_is_wrong(const Flaw *flaw) {
    const char *name = flaw->name;

    if (!name[0] || strlen(name) > NAME_LIMIT_BYTES ||
        name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_")])
        return "a flaw file is named like the kernel's status file: lower case, digits and underscores, then "
               ".conf";
    if (!flaw->title && !streq(name, FLAW_COMMON))
        return "it has no [flaw] section";
    FOREACH (fix, &flaw->fixes)
        if (flaw->has_file && (fix->remedy != REMEDY_MICROCODE || fix->revisions.count == 0))
            return "without 'has_file = no' the kernel's line decides, and a [fix] can only list the "
                   "microcode revisions that it takes";
    return NULL;
}

Flaw *flaw_from_text(const char *path, char *text, Strings *problems) {
    const size_t problems_before = problems->count;
    Flaw *flaw = allocated(malloc(sizeof *flaw));
    Loader loader = {flaw, problems};

    *flaw = (Flaw){.name = string_copy(path_name(path)),
                   .path = string_copy_clean(path),
                   .architectures = ANY_ARCHITECTURE,
                   .has_file = true};
    if (ends_with(flaw->name, ".conf"))
        flaw->name[strlen(flaw->name) - strlen(".conf")] = '\0';
    ini_read_text(path, text, take_line, &loader, problems);
    finish_section(&loader);
    if (problems->count == problems_before && what_is_wrong(flaw))
        strings_add_owned(problems, string_format("%s: %s", flaw->path, what_is_wrong(flaw)));
    if (problems->count > problems_before) {
        flaw_free(flaw);
        return NULL;
    }
    add_defaults(flaw);
    return flaw;
}
