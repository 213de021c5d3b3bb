#include <pwd.h>
#include <stdio.h>

#include "cli/change_state.h"
#include "service/alerts.h"

static const char *who(void) {
    const struct passwd *account = getpwuid(getuid());

    if (getuid() == 0 && !is_empty(getenv("SUDO_USER")))
        return getenv("SUDO_USER");
    return account ? account->pw_name : "an unknown user";
}

static Acknowledgement acknowledgement_of(const Invocation *invocation) {
    return (Acknowledgement){operand(invocation, 0), who(), invocation->options[OPTION_REASON],
                             now_read().real_s};
}

static int acknowledge(const Invocation *invocation, Auditor *auditor, Json *answer, Error *error) {
    const Acknowledgement ack = acknowledgement_of(invocation);
    AUTO_STRINGS Strings ids = {0};

    const int r = alerts_acknowledge(&auditor->state, auditor->knowledge, &ack, &ids, error);
    json_put_strings(answer, "acknowledged", &ids);
    return r;
}

int verb_ack(const Invocation *invocation) {
    const Acknowledgement ack = acknowledgement_of(invocation);
    AUTO_JSON Json *request = json_new_document(), *answer = NULL;
    AUTO_STRINGS Strings ids = {0};
    Error error;

    if (!state_folder(invocation))
        return fail("with --root, ack needs --state-dir");
    if (strlen(or_empty(ack.reason)) >= REASON_LIMIT_BYTES ||
        strlen(or_empty(ack.target)) >= REASON_LIMIT_BYTES)
        return fail("the reason or the name is longer than the limit of %d bytes", REASON_LIMIT_BYTES - 1);
    if (ack.target && !ack.target[0])
        return fail("the alert's id or the flaw is empty");
    json_put_string(request, "request", "ack");
    json_put_string(request, "target", ack.target);
    json_put_string(request, "user", ack.user);
    json_put_string(request, "reason", ack.reason);
    if (change_state(invocation, request, acknowledge, &answer, &error) < 0)
        return fail("%s", error.text);
    json_get_strings(answer, "acknowledged", &ids);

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
