/* How the guest tells the plugin to start and stop: `nopl MARK(%rax)`, which no compiler emits. */
#pragma once

#define MARK_START 0x6d697401
#define MARK_STOP 0x6d697402
