#include "service/helpers.h"

#include "base/clock.h"
#include "cost/rounds.h"
#include "service/hooks.h"
#include "state/installed.h"

static const struct {
    const char *name;
    int64_t limit_s;
    const char *program; /* NULL for this one */
    const char *arguments[2];
    bool takes_config;
    bool takes_root;
} helpers[HELPER_COUNT] = {
    [HELPER_PROBE] = {"probe", PROBE_TIME_LIMIT_S, "mitaudit-probe", {"--request"}},
    [HELPER_HOOK] = {"hook",
                     HOOK_PASS_LIMIT_S + HOOK_TIMEOUT_LIMIT_S + MINUTE_S,
                     NULL,
                     {"helper", "hook"},
                     .takes_config = true},
    [HELPER_BOOT] = {"boot", MINUTE_S, NULL, {"helper", "boot"}, .takes_config = true, .takes_root = true},
};

/* The order points into `argv`. */
static JobOrder order_for(Helper helper, const HelperAccess *access, const char *request, Strings *argv) {
    const char *config = helpers[helper].takes_config ? access->config_path : NULL;
    const char *root = helpers[helper].takes_root ? access->root : NULL;

    strings_add_owned(argv, helpers[helper].program ? helper_program_path(helpers[helper].program)
                                                    : program_path());
    FOREACH_ROW (argument, helpers[helper].arguments)
        if (*argument)
            strings_add(argv, *argument);
    if (config)
        strings_add_owned(argv, string_format("--config=%s", config));
    if (root)
        strings_add_owned(argv, string_format("--root=%s", root));
    *LIST_ADD(argv) = NULL;

    /* No request to a unit names a path, so only a child can read a captured machine. */
    return (JobOrder){helpers[helper].name, (const char *const *)argv->items, request,
                      helpers[helper].limit_s, .sockets = root ? NULL : access->sockets};
}

void helper_start(Helper helper, const HelperAccess *access, const char *request, Job *job, sd_event *loop,
                  JobDone done, void *userdata) {
    AUTO_STRINGS Strings argv = {0};
    JobOrder order = order_for(helper, access, request, &argv);

    order.done = done;
    order.userdata = userdata;
    job_start(job, loop, &order);
}

int helper_run(Helper helper, const HelperAccess *access, const char *request, Json **ret, Error *error) {
    AUTO_STRINGS Strings argv = {0};

    return job_run(order_for(helper, access, request, &argv), ret, error);
}
