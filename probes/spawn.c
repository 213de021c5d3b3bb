/* Creating a process or a thread that ends at once, and waiting for it. */
#include <errno.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include "probe.h"

int run_process(const Fixture *fixture, unsigned count) {
    (void)fixture;
    while (count-- > 0) {
        const pid_t child = fork();
        if (child == 0)
            _exit(0);
        if (child < 0 || waitpid(child, NULL, 0) < 0)
            return -errno;
    }
    return 0;
}

static void *do_nothing(void *argument) {
    return argument;
}

int run_thread(const Fixture *fixture, unsigned count) {
    (void)fixture;
    while (count-- > 0) {
        pthread_t thread;
        const int r = pthread_create(&thread, NULL, do_nothing, NULL);
        if (r != 0)
            return -r;
        pthread_join(thread, NULL);
    }
    return 0;
}
