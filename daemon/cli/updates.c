#include "cli/updates.h"

#include <stdio.h>

#include "base/file.h"
#include "output/sentences.h"

#define DIGEST_KEY "files_digest"

int note_before_update(const Invocation *invocation) {
    AUTO_KNOWLEDGE Knowledge *knowledge = load_knowledge_or_warn(invocation);
    CLEANUP(boot_entry_clear) BootEntry entry;
    AUTO_JSON Json *note = json_new_document();

    boot_entry_find(knowledge, invocation->options[OPTION_ROOT], &entry);
    boot_entry_to_json(&entry, note);
    json_put_integer(note, DIGEST_KEY, entry.files_digest);
    puts(json_compact(note));
    return EXIT_SUCCESS;
}

/* Without a note the entry stays empty, so that whatever is there now counts as new. */
static void read_note(BootEntry *entry) {
    AUTO_JSON Json *note = NULL;
    AUTO_TEXT Text text = {0};
    Error ignored;

    if (descriptor_read_all(STDIN_FILENO, JSON_LIMIT_BYTES, &text) >= 0 &&
        json_parse(text.data, text.length, &note, &ignored) >= 0 &&
        boot_entry_from_json(note, entry, &ignored) >= 0)
        entry->files_digest = (uint32_t)json_get_integer(note, DIGEST_KEY, 0);
}

bool warn_after_update(const Invocation *invocation) {
    CLEANUP(boot_entry_clear) BootEntry before = {0}, after = {0};
    CLEANUP(next_boot_clear) NextBoot next = {0};
    AUTO_VIEW View view = {0};
    Error error;

    read_note(&before);
    if (view_load(invocation, NEED_STATE | NEED_MACHINE, &view, &error) < 0)
        return false;
    boot_entry_find(view.knowledge, invocation->options[OPTION_ROOT], &after);
    /* Where no service has noted this boot's microcode, the note from before the update still has it. */
    microcode_keep_boot_note(&after.microcode, &before.microcode);
    if (after.files_digest == before.files_digest && boot_entries_equal(&after, &before))
        return false;

    state_take_boot_entry(&view.state, &after);
    next_boot_predict(&view.state.assessment, &view.state.boot_entry, &view.config.policy,
                      &(KernelPast){&view.state.good_kernels, &view.state.kernel_updates}, &next);
    if (next_boot_is_weaker(&next)) {
        AUTO_FREE char *sentence = next_boot_sentence(&next, DETAIL_ALL);
        printf("mitaudit: %s\n", sentence);
        fflush(stdout);
    }
    return true;
}
