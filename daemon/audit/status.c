/* A line is an opening word and then a run of known phrases, "NAME: value" fields and unknown words.
 * Kernels change punctuation freely, so it only marks where unknown text ends. */
#include "audit/status.h"

#include <ctype.h>
#include <stdio.h>

#include "audit/phrases.h"

const char *const verdict_names[VERDICT_COUNT] = {
    [VERDICT_NOT_AFFECTED] = "not-affected", [VERDICT_MITIGATED] = "mitigated", [VERDICT_PARTIAL] = "partial",
    [VERDICT_VULNERABLE] = "vulnerable",     [VERDICT_UNKNOWN] = "unknown",
};

static const struct {
    const char *text;
    Verdict verdict;
} openings[] = {
    {"Not affected", VERDICT_NOT_AFFECTED}, {"Mitigation", VERDICT_MITIGATED},
    {"Vulnerable", VERDICT_VULNERABLE},     {"Processor vulnerable", VERDICT_VULNERABLE},
    {"Unknown", VERDICT_UNKNOWN},
};

/* The values that any field may take, known to us or not. */
static const Phrase field_values[] = {
    {NULL, "Not affected", NULL, "", LEVEL_UNAFFECTED, 0},
    {NULL, "Vulnerable", NULL, "", LEVEL_OFF, TRAIT_GAP},
    {NULL, "disabled", NULL, "", LEVEL_OFF, 0},
    {NULL, "off", NULL, "", LEVEL_OFF, 0},
    {NULL, "conditional", NULL, "conditional", LEVEL_NARROW, 0},
    {NULL, "always-on", NULL, "always-on", LEVEL_FULL, 0},
    {NULL, "forced", NULL, "always-on", LEVEL_FULL, 0},
};

static bool is_letter(char c) {
    return isalnum((unsigned char)c) || c == '_';
}

static const char *skip_punctuation(const char *text) {
    while (*text && !is_letter(*text))
        text++;
    return text;
}

static size_t word_length(const char *word) {
    size_t length = 0;

    while (is_letter(word[length]) || (length > 0 && word[length] == '-' && is_letter(word[length + 1])))
        length++;
    return length;
}

/* If the text begins with the phrase's words: the end of the last of them. */
static const char *match(const char *text, const char *phrase) {
    for (phrase = skip_punctuation(phrase); *phrase; phrase = skip_punctuation(phrase)) {
        text = skip_punctuation(text);
        if (tolower((unsigned char)*text) != tolower((unsigned char)*phrase))
            return NULL;

        const size_t length = word_length(phrase);
        if (word_length(text) != length || strncasecmp(text, phrase, length) != 0)
            return NULL;
        text += length;
        phrase += length;
    }
    return text;
}

static const Phrase *longest_phrase(const char *flaw, const char *text, const char **ret_end) {
    const int initial = tolower((unsigned char)*text);
    const Phrase *best = NULL;

    *ret_end = text;
    for (const Phrase *phrase = phrases; phrase < phrases + phrase_count; phrase++) {
        /* The first letter rules out most phrases, at a fraction of the cost. */
        if (tolower((unsigned char)*skip_punctuation(phrase->text)) != initial)
            continue;
        const char *end = match(text, phrase->text);
        if (end && end > *ret_end && (!phrase->flaw || streq(phrase->flaw, flaw))) {
            best = phrase;
            *ret_end = end;
        }
    }
    return best;
}

static Part *find_part(Status *status, const char *name) {
    const Part *part = status_part(status, name);

    return part ? &status->parts[part - status->parts] : NULL;
}

const Part *status_part(const Status *status, const char *name) {
    for (size_t i = 0; i < status->part_count; i++)
        if (strcasecmp(status->parts[i].name, name) == 0)
            return &status->parts[i];
    return NULL;
}

bool status_omits(const Status *status, const char *part) {
    return part && (status->verdict == VERDICT_MITIGATED || status->verdict == VERDICT_PARTIAL) &&
           !status_part(status, part);
}

/* A line with more parts than there is room for keeps its last gap, so that none goes unnoticed. */
static Part *set_part(Status *status, const char *name, const Phrase *meaning) {
    Part *part = find_part(status, name);

    if (!part && status->part_count < ELEMENTS(status->parts))
        part = &status->parts[status->part_count++];
    if (!part && meaning->traits & TRAIT_GAP)
        part = &status->parts[status->part_count - 1];
    if (part) {
        STRING_SET(part->name, name);
        STRING_SET(part->technique, meaning->technique);
        part->level = meaning->level;
        part->traits = meaning->traits;
    }
    return part;
}

static void append_word(char *array, size_t size, const char *word, size_t length) {
    const size_t used = strlen(array);

    snprintf(array + used, size - used, "%s%.*s", used > 0 ? " " : "", (int)length, word);
    string_lower(array + used);
}

typedef struct Parser {
    const char *flaw;
    const char *at;
    Status *status;
    bool has_main;
    Part *current; /* the part that unknown words in this clause belong to */
} Parser;

static void take_phrase(Parser *parser, const Phrase *phrase) {
    Status *status = parser->status;

    status->no_microcode |= (phrase->traits & TRAIT_NO_MICROCODE) != 0;
    if (phrase->traits & TRAIT_UNNAMED) {
        set_part(status, PART_MAIN, &(Phrase){.level = LEVEL_FULL, .traits = TRAIT_UNNAMED});
        parser->has_main = true;
    }
    if (!phrase->part)
        return;
    if (!streq(phrase->part, PART_MAIN) || !parser->has_main)
        parser->current = set_part(status, phrase->part, phrase);
    else if (!streq(phrase->technique, status->parts[0].technique))
        parser->current = set_part(status, or_else(phrase->technique, phrase->text), phrase);
    parser->has_main |= streq(phrase->part, PART_MAIN);
}

static void take_field(Parser *parser, const char *colon) {
    AUTO_FREE char *name = string_format("%.*s", (int)(colon - parser->at), parser->at);
    const Phrase *meaning = &(Phrase){.level = LEVEL_FULL, .traits = TRAIT_FOREIGN};

    parser->at = colon + 1;
    FOREACH_ROW (value, field_values) {
        const char *end = match(colon, value->text);
        if (end) {
            meaning = value;
            parser->at = end;
        }
    }
    parser->current = set_part(parser->status, name, meaning);
}

static void take_unknown_word(Parser *parser) {
    const size_t length = word_length(parser->at);
    const bool names_gap = match(parser->at, "vulnerable") != NULL;

    if (!parser->current && !parser->has_main) {
        parser->current = &parser->status->parts[0];
        parser->current->traits |= TRAIT_FOREIGN;
        parser->has_main = true;
    } else if (!parser->current || (names_gap && parser->current == parser->status->parts)) {
        AUTO_FREE char *name = string_format("%.*s", (int)length, parser->at);
        parser->current = find_part(parser->status, name);
        if (!parser->current)
            parser->current = set_part(parser->status, name,
                                       &(Phrase){.level = LEVEL_FULL, .traits = TRAIT_FOREIGN | TRAIT_MINOR});
    }

    Part *part = parser->current;
    if (part && names_gap && !ends_with(part->technique, "not")) {
        part->level = LEVEL_OFF;
        part->traits = (part->traits & ~(unsigned)TRAIT_MINOR) | TRAIT_GAP;
    } else if (part) {
        append_word(part->technique, sizeof part->technique, parser->at, length);
    }
    parser->at += length;
}

static void parse_parts(Parser *parser) {
    for (bool first = true;; first = false) {
        const char *word = skip_punctuation(parser->at), *end = NULL;
        if (!*word)
            return;
        if (parser->at + strcspn(parser->at, ",;") < word) {
            parser->current = NULL;
            first = false;
        }
        parser->at = word;

        const char *colon = word + word_length(word);
        const Phrase *phrase = longest_phrase(parser->flaw, word, &end);
        const bool is_field = *colon == ':' && !first && end <= colon && (!phrase || phrase->part);
        /* Past the main clause, a bare "vulnerable" speaks of whatever stands before it. */
        const bool is_bare_gap = phrase && parser->has_main && streq(phrase->text, "Vulnerable");

        if (is_field) {
            take_field(parser, colon);
        } else if (phrase && !is_bare_gap) {
            take_phrase(parser, phrase);
            parser->at = end;
        } else {
            take_unknown_word(parser);
        }
    }
}

static Verdict verdict_of_parts(const Status *status) {
    if (status->parts[0].traits & TRAIT_GAP)
        return VERDICT_VULNERABLE;
    for (size_t i = 0; i < status->part_count; i++)
        if (status->parts[i].traits & (TRAIT_GAP | TRAIT_PARTIAL))
            return VERDICT_PARTIAL;
    return VERDICT_MITIGATED;
}

void status_close_gaps(Status *status, const char *part) {
    for (size_t i = 0; i < status->part_count; i++)
        if (streq(part, PART_MAIN) || streq(part, status->parts[i].name))
            status->parts[i].traits &= ~(unsigned)(TRAIT_GAP | TRAIT_PARTIAL);
    status->verdict = verdict_of_parts(status);
}

/* Adds what the kernel leaves out because it goes without saying. */
static void add_implied_parts(Status *status) {
    const Part *vmx = status_part(status, "VMX");

    status->hides_parts =
        status->verdict == VERDICT_VULNERABLE && (status->part_count == 1 || status_part(status, "eBPF"));
    if (vmx && vmx->level == LEVEL_OFF && !status_part(status, "SMT"))
        set_part(status, "SMT", &(Phrase){.level = LEVEL_OFF, .traits = TRAIT_KVM | TRAIT_GAP});
    for (size_t i = 0; i < status->part_count; i++)
        if (status->parts[i].traits & TRAIT_CLOSES_SMT)
            set_part(status, "SMT",
                     &(Phrase){.technique = "off",
                               .level = LEVEL_FULL,
                               .traits = status->parts[i].traits & (TRAIT_KVM | TRAIT_FIXED)});
}

void status_parse(const char *flaw, const char *line, Status *ret) {
    const char *scoped = match(or_empty(line), "KVM");
    Parser parser = {.flaw = flaw, .status = ret};

    *ret = (Status){.verdict = VERDICT_UNKNOWN, .part_count = 1, .parts = {{.name = PART_MAIN}}};
    FOREACH_ROW (opening, openings) {
        parser.at = match(scoped ? scoped : or_empty(line), opening->text);
        if (parser.at) {
            ret->verdict = opening->verdict;
            ret->understood = true;
            break;
        }
    }

    Part *main_part = &ret->parts[0];
    if (ret->verdict == VERDICT_UNKNOWN)
        return;
    if (ret->verdict == VERDICT_NOT_AFFECTED) {
        main_part->level = LEVEL_UNAFFECTED;
        return;
    }

    const bool opens_vulnerable = ret->verdict == VERDICT_VULNERABLE;
    main_part->level = opens_vulnerable ? LEVEL_OFF : LEVEL_FULL;
    parse_parts(&parser);
    if (opens_vulnerable && !(main_part->traits & TRAIT_PARTIAL))
        main_part->traits |= TRAIT_GAP;
    if (scoped)
        main_part->traits |= TRAIT_KVM;
    ret->verdict = verdict_of_parts(ret);
    add_implied_parts(ret);
}

static bool is_missing_kvm_part(const Status *status, const Part *earlier) {
    const Part *part = status_part(status, earlier->name);

    return earlier->traits & TRAIT_KVM && earlier->level != LEVEL_HIDDEN &&
           (status->verdict != VERDICT_NOT_AFFECTED && status->verdict != VERDICT_UNKNOWN) &&
           (!part || part->level == LEVEL_HIDDEN);
}

bool status_lacks_kvm_parts(const Status *status, const Status *earlier) {
    for (size_t i = 0; i < earlier->part_count; i++)
        if (is_missing_kvm_part(status, &earlier->parts[i]))
            return true;
    return false;
}

void status_inherit(Status *status, const Status *earlier) {
    for (size_t i = 0; i < earlier->part_count; i++) {
        const Part *part = &earlier->parts[i];
        if (is_missing_kvm_part(status, part)) {
            set_part(status, part->name,
                     &(Phrase){.technique = part->technique, .level = part->level, .traits = part->traits});
            status->verdict = verdict_of_parts(status);
        }
    }
}
