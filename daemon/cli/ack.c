/* Only the holder of the state folder's lock writes: the daemon if it runs, and otherwise this verb. */
#include <pwd.h>
#include <stdio.h>

#include "base/file.h"
#include "build_config.h"
#include "cli/cli.h"
#include "service/alerts.h"
#include "service/control.h"
#include "service/hook_files.h"

enum {
    /* A daemon that is starting, or a single run, holds the lock without listening. */
    TRIES = 300,
    TRIES_ON_A_BAD_DISK = 20,
    PAUSE_US = 50000,
};

static const char *who(void) {
    const struct passwd *account = getpwuid(getuid());

    if (getuid() == 0 && !is_empty(getenv("SUDO_USER")))
        return getenv("SUDO_USER");
    return account ? account->pw_name : "an unknown user";
}

static int ask_daemon(const char *folder, const Acknowledgement *ack, Strings *ids, Error *error) {
    AUTO_JSON Json *request = json_new_document(), *answer = NULL;

    json_put_string(request, "request", "ack");
    json_put_string(request, "target", ack->target);
    json_put_string(request, "user", ack->user);
    json_put_string(request, "reason", ack->reason);

    const int r = control_ask(folder, request, &answer, error);
    if (r < 0)
        return r;
    json_get_strings(answer, "acknowledged", ids);
    return json_get_string(answer, "error") ? error_set(error, EIO, "%s", json_get_string(answer, "error"))
                                            : 0;
}

/* A service that started on such a disk holds the lock, but could not make its socket. */
static int check_disk(const Store *store, Error *error) {
    const int r = store_check_disk(store);

    return r == 0 ? 0
                  : error_set(error, r, "%s: %s; nothing can be acknowledged until the disk can be written",
                              store->folder, strerror(-r));
}

/* The hooks hear of it when the service next starts. */
static int write_state(const Invocation *invocation, const char *folder, const Acknowledgement *ack,
                       Strings *ids, Error *error) {
    AUTO_KNOWLEDGE Knowledge *knowledge = load_knowledge_or_warn(invocation);
    CLEANUP(store_clear) Store store = STORE_INIT(folder, NULL);
    AUTO_FREE char *config_folder =
        path_parent(or_else(invocation->options[OPTION_CONFIG], MITAUDIT_CONFIG_FILE));
    AUTO_STATE State state = {0};
    AUTO_STRINGS Strings problems = {0};

    int r = path_is_folder(folder) ? store_lock(&store, error) : 0;
    if (r < 0)
        return r == -EACCES ? error_prefix(error, r, "this needs root") : r;
    store_load(&store, knowledge, &state, &problems);
    if (store.frozen)
        return error_set(error, EPERM, "%s", problems.items[0]);
    fail_on_problems(&problems);
    hook_files_survey(config_folder, state.run.has_hooks, &problems);
    r = alerts_acknowledge(&state, knowledge, ack, ids, error);
    /* The alert that `status` shows may be one that could not be saved. */
    if ((r < 0 || ids->count == 0) && check_disk(&store, error) < 0)
        return -EIO;
    return r >= 0 && state.run.dirty ? store_save(&store, &state, error) : r;
}

int verb_ack(const Invocation *invocation) {
    const Acknowledgement ack = {operand(invocation, 0), who(), invocation->options[OPTION_REASON],
                                 now_read().real_s};
    const char *folder = state_folder(invocation);
    AUTO_STRINGS Strings ids = {0};
    Error error;
    int r = -EBUSY;

    if (!folder)
        return fail("with --root, ack needs --state-dir");
    if (strlen(or_empty(ack.reason)) >= REASON_LIMIT_BYTES ||
        strlen(or_empty(ack.target)) >= REASON_LIMIT_BYTES)
        return fail("the reason or the name is longer than the limit of %d bytes", REASON_LIMIT_BYTES - 1);
    if (ack.target && !ack.target[0])
        return fail("the alert's id or the flaw is empty");
    for (int tries = 0; r == -EBUSY && tries < TRIES; tries++) {
        usleep(tries > 0 ? PAUSE_US : 0);
        r = ask_daemon(folder, &ack, &ids, &error);
        if (r == -ESRCH)
            r = write_state(invocation, folder, &ack, &ids, &error);
        if (r == -EBUSY && tries == TRIES_ON_A_BAD_DISK && check_disk(&STORE_INIT(folder, NULL), &error) < 0)
            r = -EIO;
    }
    if (r < 0)
        return fail("%s", error.text);

    if (invocation->options[OPTION_JSON]) {
        Json *document = json_new_document();
        json_put_strings(document, "acknowledged", &ids);
        print_json(document);
        return EXIT_SUCCESS;
    }
    FOREACH (id, &ids)
        printf("Acknowledged %s%s%s.\n",
               ack.target && strcasecmp(ack.target, *id) != 0 ? ack.target : "alert",
               ack.target && strcasecmp(ack.target, *id) != 0 ? " in alert " : " ", *id);
    if (ids.count == 0)
        puts("No such alert is open.");
    return EXIT_SUCCESS;
}
