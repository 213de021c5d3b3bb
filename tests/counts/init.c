/* The guest's only program. It runs each kernel operation of mitaudit-probe between the plugin's marks, and
 * prints "sample NAME OPERATIONS SWITCHES" for each such batch. */
#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/reboot.h>
#include <sys/socket.h>
#include <termios.h>
#include <unistd.h>

#include "marks.h"
#include "probes/catalog.h"

#define MARK(which) __asm__ volatile("nopl %c0(%%rax)" : : "i"(which) : "memory")

enum {
    SAMPLES = 7,
    OPERATIONS = 96,
};

static long context_switches(void) {
    FILE *file = fopen("/proc/stat", "re");
    char line[4096];
    long count = -1;

    while (file && fgets(line, sizeof line, file))
        if (strncmp(line, "ctxt ", 5) == 0)
            count = strtol(line + 5, NULL, 10);
    if (file)
        fclose(file);
    return count;
}

static int count(const Probe *probe) {
    const unsigned operations = probe->fixed_batch > 0 ? probe->fixed_batch : OPERATIONS;
    Fixture fixture = FIXTURE_EMPTY;
    int r = probe->prepare ? probe->prepare(&fixture) : 0;

    for (int sample = 0; r >= 0 && sample < SAMPLES; sample++) {
        probe->run(&fixture, operations);
        const long before = context_switches();
        MARK(MARK_START);
        r = probe->run(&fixture, operations);
        MARK(MARK_STOP);
        printf("sample %s %u %ld\n", probe->name, operations, context_switches() - before);
        tcdrain(STDOUT_FILENO);
    }
    fixture_release(&fixture);
    return r;
}

int main(void) {
    struct ifreq loopback = {.ifr_name = "lo", .ifr_flags = IFF_UP};
    const int fd = socket(AF_INET, SOCK_DGRAM, 0);

    /* It ends by switching the machine off. */
    if (getpid() != 1) {
        fputs("This is the init of the guest that './dev counts' boots.\n", stderr);
        return 2;
    }
    if (mount("proc", "/proc", "proc", 0, NULL) < 0 || fd < 0 || ioctl(fd, SIOCSIFFLAGS, &loopback) < 0)
        perror("failed: setting up");
    for (const Probe *probe = probes; strcmp(probe->name, "compute") != 0; probe++)
        if (count(probe) < 0)
            printf("failed: %s\n", probe->name);
    puts("done");
    tcdrain(STDOUT_FILENO);
    return reboot(RB_AUTOBOOT);
}
