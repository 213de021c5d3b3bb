/* Linked into the real probe program in place of its gate, so that a test gets figures on a busy machine
 * too. The figures then mean nothing, but each probe must give one. */
#include "probes/gate.h"

Gate gate_always_open(double overhead_ns) __asm__("__wrap_gate_read");

Gate gate_always_open(double overhead_ns) {
    (void)overhead_ns;
    return (Gate){.cycle_ns = 0.25, .ipc = 8};
}
