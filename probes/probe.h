/* A probe repeats one operation. The harness decides when, how often, and which timings count. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#define ELEMENTS(array) (sizeof(array) / sizeof((array)[0]))

/* What a probe keeps between batches. */
typedef struct Fixture {
    int send_fd;
    int receive_fd;
    pid_t partner;
} Fixture;

#define FIXTURE_EMPTY ((Fixture){.send_fd = -1, .receive_fd = -1})

typedef enum Guard {
    GUARD_NONE,
    GUARD_STORE_BYPASS,    /* SSBD is switched on for this task while it runs */
    GUARD_INDIRECT_BRANCH, /* likewise STIBP and IBPB */
} Guard;

typedef enum Requirement {
    REQUIRES_NOTHING,
    REQUIRES_PLAIN_STACK, /* it returns where no call came from, which a shadow stack punishes by SIGSEGV */
    REQUIRES_AVX2,
    REQUIRES_RDRAND,
} Requirement;

/* Both functions return a negative errno if the machine refuses the operation. */
typedef struct Probe {
    const char *name;
    int (*prepare)(Fixture *fixture);
    int (*run)(const Fixture *fixture, unsigned count); /* NULL where the architecture lacks it */
    unsigned every; /* it runs in one pass of so many, to share out the time */
    bool is_replay; /* plain instructions, whose price is worth having even from a busy core
                     */
    Guard guard;
    Requirement requirement;
    unsigned fixed_batch; /* where a batch has an overhead of its own, its size must not vary */
} Probe;

int run_syscall(const Fixture *fixture, unsigned count);
int prepare_read(Fixture *fixture);
int run_read(const Fixture *fixture, unsigned count);
int prepare_tcp(Fixture *fixture);
int run_tcp(const Fixture *fixture, unsigned count);
int prepare_pipes(Fixture *fixture);
int prepare_socket(Fixture *fixture);
int run_round_trip(const Fixture *fixture, unsigned count);
int run_fault(const Fixture *fixture, unsigned count);
int run_process(const Fixture *fixture, unsigned count);
int run_thread(const Fixture *fixture, unsigned count);
int run_file(const Fixture *fixture, unsigned count);
int run_compute(const Fixture *fixture, unsigned count);
int run_store(const Fixture *fixture, unsigned count);

#if defined(__x86_64__)
#define ON_X86(function) function
int run_call(const Fixture *fixture, unsigned count);
int run_retpoline(const Fixture *fixture, unsigned count);
int run_bhb_loop(const Fixture *fixture, unsigned count);
int run_rsb_fill(const Fixture *fixture, unsigned count);
int run_verw(const Fixture *fixture, unsigned count);
int run_returns(const Fixture *fixture, unsigned count);
int run_return_thunk(const Fixture *fixture, unsigned count);
int run_safe_ret(const Fixture *fixture, unsigned count);
int run_its_thunks(const Fixture *fixture, unsigned count);
int run_stuffing(const Fixture *fixture, unsigned count);
int run_loads(const Fixture *fixture, unsigned count);
int run_gather(const Fixture *fixture, unsigned count);
int run_rdrand(const Fixture *fixture, unsigned count);
#else
#define ON_X86(function) NULL
#endif
