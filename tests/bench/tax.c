/* tax STEPS COMMAND...: runs a command with a known cost on each system call.
 *
 * The cost is a seccomp filter of so many multiplications that allows everything. It loads an argument,
 * so the kernel cannot cache its answer. With 0 steps the sandbox is the same and the cost nearly none. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

int main(int argc, char **argv) {
    static struct sock_filter filter[BPF_MAXINSNS] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args))};
    const long steps = argc > 2 ? strtol(argv[1], NULL, 10) : -1;

    if (steps < 0 || steps > BPF_MAXINSNS - 2) {
        fputs("usage: tax STEPS COMMAND...\n", stderr);
        return 2;
    }
    for (long i = 1; i <= steps; i++)
        filter[i] = (struct sock_filter)BPF_STMT(BPF_ALU | BPF_MUL | BPF_K, 0x10001);
    filter[steps + 1] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
              &(struct sock_fprog){(unsigned short)(steps + 2), filter}) == 0)
        execvp(argv[2], argv + 2);
    perror("tax");
    return 2;
}
