#include "cli/cli.h"
#include "service/service.h"

int verb_daemon(const Invocation *invocation) {
    const ServiceOptions options = {
        .config_path = invocation->options[OPTION_CONFIG],
        .root = invocation->options[OPTION_ROOT],
        .state_folder = state_folder(invocation),
        .once = invocation->options[OPTION_ONCE] != NULL,
        .json = invocation->options[OPTION_JSON] != NULL,
    };
    Error error;

    /* Files may come and go under a running service, but a root that is missing at the start is a mistake. */
    if (root_check(options.root, &error) < 0 || service_run(&options, &error) < 0)
        return fail("%s", error.text);
    return EXIT_SUCCESS;
}
