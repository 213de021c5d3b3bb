/* The microcode that the kernel finds in the initramfs, before it decides on any mitigation. */
#pragma once

#include "boot/choice.h"
#include "machine/microcode.h"

/* Of the next boot. `ret_arrival_s` is when the newest of the files that were read was put there. */
MicrocodeOffer early_microcode_of_choice(const MicrocodeSearch *search, const Choice *choice,
                                         int64_t *ret_arrival_s);

/* Of a kernel that is not the next one, whose initramfs is known only by its customary name. */
MicrocodeOffer early_microcode_of_release(const MicrocodeSearch *search, const char *release,
                                          int64_t *ret_arrival_s);
