/* Helpers and the control socket, with real processes and sockets. */
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/socket.h"
#include "service/control.h"
#include "service/helpers.h"
#include "unit/fixtures.h"
#include "unit/scratch.h"

#define SHELL(script) ((const char *const[]){"/bin/sh", "-c", (script), NULL})

static void a_large_request_comes_back_whole(void **state) {
    AUTO_FREE char *request = string_format("{\"text\":\"%900000s\"}", "end");
    AUTO_JSON Json *answer = NULL;
    Error error;

    (void)state;
    assert_int_equal(job_run((JobOrder){"echo", SHELL("cat"), request, 60}, &answer, &error), 0);
    assert_int_equal(strlen(json_get_string(answer, "text")), 900000);
}

static void each_failure_is_named(void **state) {
    const struct {
        const char *const *argv;
        const char *cause;
    } cases[] = {
        {SHELL("kill -SEGV $$"), "the probe helper failed: it ended without an answer"},
        {SHELL("echo '{'"), "the probe helper failed: "},
        {SHELL("yes"), "larger than 1 MiB"},
        {(const char *const[]){"/no/such/program", NULL}, "could not be started: No such file"},
    };

    (void)state;
    FOREACH_ROW (row, cases) {
        AUTO_JSON Json *answer = NULL;
        Error error;
        assert_int_equal(job_run((JobOrder){"probe", row->argv, NULL, 60}, &answer, &error), -EIO);
        assert_contains(error.text, row->cause);
    }
}

static void keep_failure(void *userdata, Json *answer, const char *failure) {
    assert_null(answer);
    error_describe(userdata, "%s", failure);
}

static Json *echo_request(void *userdata, Json *request) {
    *(int *)userdata += 1;
    return json_object_get(request);
}

static void a_helper_that_hangs_is_killed_and_holds_up_nothing(void **state) {
    CLEANUP(sd_event_unrefp) sd_event *loop = NULL;
    CLEANUP(job_cancel) Job job = {0};
    int served = 0;
    CLEANUP(control_close) ControlServer server = {echo_request, &served, *state};
    Error error;

    assert_true(sd_event_new(&loop) >= 0);
    assert_int_equal(control_listen(&server, loop, &error), 0);
    job_start(&job, loop, &(JobOrder){"probe", SHELL("exec sleep 1000"), NULL, 60, keep_failure, &error});
    const pid_t helper = job.child;

    AUTO_CLOSE int client = socket_connect(*state, "control", SOCK_SEQPACKET);
    assert_int_equal(send(client, "{}", 2, 0), 2);
    while (served == 0)
        sd_event_run(loop, UINT64_MAX);
    assert_true(job_is_running(&job));

    sd_event_source_set_time(job.deadline, 1);
    while (job_is_running(&job))
        sd_event_run(loop, UINT64_MAX);
    assert_contains(error.text, "took too long");
    assert_int_equal(kill(helper, 0), -1);
}

static void clients_that_never_speak_do_not_lock_others_out(void **state) {
    CLEANUP(sd_event_unrefp) sd_event *loop = NULL;
    int served = 0, silent[CONTROL_CLIENT_LIMIT + 2], status = 0;
    ControlServer server = {echo_request, &served, *state};
    AUTO_JSON Json *request = json_new_document(), *answer = NULL;
    AUTO_FREE char *path = path_join(*state, "control");
    struct stat info;
    Error error;

    assert_true(sd_event_new(&loop) >= 0);
    assert_int_equal(control_listen(&server, loop, &error), 0);
    assert_true(stat(path, &info) == 0 && (info.st_mode & 0077) == 0);
    FOREACH_ROW (fd, silent)
        *fd = socket_connect(*state, "control", SOCK_SEQPACKET);

    const pid_t client = fork();
    if (client == 0)
        _exit(control_ask(*state, request, &answer, &error) == 0 ? (int)json_get_integer(answer, "schema", 0)
                                                                 : 9);
    while (served == 0)
        sd_event_run(loop, UINT64_MAX);
    assert_true(waitpid(client, &status, 0) == client && WEXITSTATUS(status) == JSON_SCHEMA);

    FOREACH_ROW (fd, silent)
        close(*fd);
    control_close(&server);
    assert_int_equal(control_ask(*state, request, &answer, &error), -ESRCH);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_large_request_comes_back_whole),
        cmocka_unit_test(each_failure_is_named),
        scratch_test(a_helper_that_hangs_is_killed_and_holds_up_nothing),
        scratch_test(clients_that_never_speak_do_not_lock_others_out),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
