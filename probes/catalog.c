#include "catalog.h"

#include <signal.h>
#include <stdint.h>
#include <sys/wait.h>
#include <unistd.h>
#if defined(__x86_64__)
#include <cpuid.h>
#endif

/* Without a size, so that the compiler holds its length to PROBE_TOTAL. */
const Probe probes[] = {
    {"syscall", NULL, run_syscall, .every = 1},
    {"switch", prepare_pipes, run_round_trip, .every = 1},
    {"read", prepare_read, run_read, .every = 4},
    {"socket", prepare_socket, run_round_trip, .every = 4},
    {"tcp", prepare_tcp, run_tcp, .every = 4},
    {"fault", NULL, run_fault, .every = 4, .fixed_batch = 16},
    {"file", NULL, run_file, .every = 4},
    {"thread", NULL, run_thread, .every = 4},
    {"process", NULL, run_process, .every = 8},
    {"compute", NULL, run_compute, .every = 8},
    {"verw", NULL, ON_X86(run_verw), .is_replay = true},
    {"call", NULL, ON_X86(run_call), .is_replay = true},
    {"retpoline", NULL, ON_X86(run_retpoline), .is_replay = true, .requirement = REQUIRES_PLAIN_STACK},
    {"bhb_loop", NULL, ON_X86(run_bhb_loop), .is_replay = true},
    {"rsb_fill", NULL, ON_X86(run_rsb_fill), .is_replay = true, .requirement = REQUIRES_PLAIN_STACK},
    {"returns", NULL, ON_X86(run_returns), .is_replay = true},
    {"return_thunk", NULL, ON_X86(run_return_thunk), .is_replay = true},
    {"safe_ret", NULL, ON_X86(run_safe_ret), .is_replay = true, .requirement = REQUIRES_PLAIN_STACK},
    {"its_thunks", NULL, ON_X86(run_its_thunks), .is_replay = true},
    {"stuffing", NULL, ON_X86(run_stuffing), .is_replay = true},
    {"loads", NULL, ON_X86(run_loads), .is_replay = true},
    {"gather", NULL, ON_X86(run_gather), .is_replay = true, .requirement = REQUIRES_AVX2},
    {"rdrand", NULL, ON_X86(run_rdrand), .is_replay = true, .requirement = REQUIRES_RDRAND},
    {"store", NULL, run_store, .is_replay = true},
    {"store_ssbd", NULL, run_store, .is_replay = true, .guard = GUARD_STORE_BYPASS},
    {"call_stibp", NULL, ON_X86(run_call), .is_replay = true, .guard = GUARD_INDIRECT_BRANCH},
    {"switch_ibpb", prepare_pipes, ON_X86(run_round_trip), .every = 8, .guard = GUARD_INDIRECT_BRANCH},
};

Abilities abilities_read(bool may_opt_in) {
    Abilities abilities = {.may_opt_in = may_opt_in};

#if defined(__x86_64__)
    unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
    uint64_t shadow_pointer = 0;

    /* RDSSP, as bytes for older assemblers. It does nothing unless this thread has a shadow stack. */
    __asm__ volatile(".byte 0xf3, 0x48, 0x0f, 0x1e, 0xc8" : "+a"(shadow_pointer));
    abilities.shadow_stack = shadow_pointer != 0;
    /* This also asks whether the kernel has left AVX on. */
    abilities.avx2 = __builtin_cpu_supports("avx2");
    abilities.rdrand = __get_cpuid(1, &eax, &ebx, &ecx, &edx) && ecx & bit_RDRND;
#endif
    return abilities;
}

const char *probe_obstacle(const Probe *probe, const Abilities *abilities) {
    if (!probe->run)
        return "x86 only";
    if (abilities->only_replays && !probe->is_replay)
        return "a short round has only the replays";
    if (probe->requirement == REQUIRES_PLAIN_STACK && abilities->shadow_stack)
        return "a shadow stack forbids this sequence";
    if ((probe->requirement == REQUIRES_AVX2 && !abilities->avx2) ||
        (probe->requirement == REQUIRES_RDRAND && !abilities->rdrand))
        return "the instruction is not available";
    if (probe->guard == GUARD_INDIRECT_BRANCH && !abilities->may_opt_in)
        return "the estimate does not need it";
    return NULL;
}

void fixture_release(const Fixture *fixture) {
    if (fixture->partner > 0) {
        kill(fixture->partner, SIGKILL);
        waitpid(fixture->partner, NULL, 0);
    }
    if (fixture->send_fd >= 0)
        close(fixture->send_fd);
    if (fixture->receive_fd >= 0 && fixture->receive_fd != fixture->send_fd)
        close(fixture->receive_fd);
}
