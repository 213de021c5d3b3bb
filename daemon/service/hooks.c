#include "service/hooks.h"

#include <fnmatch.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/process.h"

#define TIMEOUT_LIMIT_S (5 * MINUTE_S)

typedef struct Hook {
    const char *name;
    pid_t pid;  /* 0 while it does not run */
    bool hangs; /* it gets no further event in this pass, each of which would cost the time limit again */
} Hook;

int hooks_list(const char *config_folder, Strings *ret, Error *error) {
    static const char *const leftovers[] = {"*~",    "*.dpkg-*", "*.ucf-*",   "*.rpm*",
                                            "*.bak", "*.orig",   "*.disabled"};
    AUTO_FREE char *folder = path_join(config_folder, "hooks.d");
    AUTO_STRINGS Strings names = {0};

    const int r = folder_list(folder, "", HOOK_LIMIT, &names, error);
    FOREACH (name, &names) {
        AUTO_FREE char *path = path_join(folder, *name);
        struct stat info;
        bool wanted = stat(path, &info) < 0 || (S_ISREG(info.st_mode) && info.st_mode & 0111);
        FOREACH_ROW (pattern, leftovers)
            wanted &= fnmatch(*pattern, *name, 0) != 0;
        if (wanted)
            strings_add(ret, *name);
    }
    return r == -ENOENT ? 0 : r;
}

/* The input is a file, not a pipe, so that a hook that never reads it blocks nobody. */
static int start_hook(const char *config_folder, Hook *hook, const char *input) {
    AUTO_FREE char *path = string_format("%s/hooks.d/%s", config_folder, hook->name),
                   *line = string_format("%s\n", input);
    AUTO_CLOSE int fd = memfd_create("event", MFD_CLOEXEC);

    int r = fd < 0 ? -errno : descriptor_write_all(fd, line, strlen(line));
    if (r >= 0 && lseek(fd, 0, SEEK_SET) < 0)
        r = -errno;
    return r < 0 ? r : process_spawn((const char *const[]){path, NULL}, fd, STDERR_FILENO, &hook->pid);
}

/* Returns NULL if the hook succeeded. */
static char *await_hook(Hook *hook, int64_t deadline_us, const sigset_t *child_signal) {
    const pid_t pid = TAKE(hook->pid);
    int status = 0;

    while (waitpid(pid, &status, WNOHANG) == 0) {
        const int64_t left_us = deadline_us - clock_read_us(CLOCK_MONOTONIC);
        if (left_us <= 0) {
            kill(-pid, SIGKILL);
            waitpid(pid, NULL, 0);
            hook->hangs = true;
            return string_format("%s passed its time limit", hook->name);
        }
        sigtimedwait(child_signal, NULL,
                     &(struct timespec){left_us / USEC_PER_S, left_us % USEC_PER_S * 1000});
    }
    if (WIFSIGNALED(status))
        return string_format("%s was killed by signal %d", hook->name, WTERMSIG(status));
    return WEXITSTATUS(status) == 0
               ? NULL
               : string_format("%s exited with status %d", hook->name, WEXITSTATUS(status));
}

/* All hooks run side by side, so that a slow one does not hold back the others. */
static void deliver(const char *config_folder, Hook *hooks, size_t count, Json *delivery, int64_t timeout_s,
                    Json *result) {
    const int64_t deadline_us = clock_read_us(CLOCK_MONOTONIC) + timeout_s * USEC_PER_S;
    AUTO_STRINGS Strings done = {0}, failures = {0};
    sigset_t child_signal;

    sigemptyset(&child_signal);
    sigaddset(&child_signal, SIGCHLD);
    sigprocmask(SIG_BLOCK, &child_signal, NULL);
    json_get_strings(delivery, "done", &done);
    for (Hook *hook = hooks; hook < hooks + count; hook++) {
        if (strings_contain(&done, hook->name))
            continue;
        const int r =
            hook->hangs ? 0 : start_hook(config_folder, hook, or_empty(json_get_string(delivery, "input")));
        if (hook->hangs)
            strings_add_owned(&failures, string_format("%s passed its time limit", hook->name));
        if (r < 0)
            strings_add_owned(&failures, string_format("%s cannot be run: %s", hook->name, strerror(-r)));
    }
    for (Hook *hook = hooks; hook < hooks + count; hook++) {
        if (hook->pid == 0)
            continue;
        char *failure = await_hook(hook, deadline_us, &child_signal);
        if (failure)
            strings_add_owned(&failures, failure);
        else
            strings_add(&done, hook->name);
    }
    json_put_string(result, "key", json_get_string(delivery, "key"));
    json_put_strings(result, "done", &done);
    json_put_strings(result, "failures", &failures);
}

Json *hooks_deliver(const char *config_folder, Json *request) {
    const int64_t timeout_s = MIN(MAX(json_get_integer(request, "timeout_s", 0), 1), TIMEOUT_LIMIT_S);
    Json *answer = json_new_document(), *results = json_put_array(answer, "deliveries");
    AUTO_STRINGS Strings names = {0};
    Hook hooks[HOOK_LIMIT] = {0};
    Error error;

    if (hooks_list(config_folder, &names, &error) < 0) {
        json_put_string(answer, "error", error.text);
        return answer;
    }
    for (size_t i = 0; i < names.count; i++)
        hooks[i].name = names.items[i];
    JSON_FOREACH (delivery, json_get(request, "deliveries"))
        deliver(config_folder, hooks, names.count, delivery, timeout_s, json_append_object(results));
    return answer;
}
