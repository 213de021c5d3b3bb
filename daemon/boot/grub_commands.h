/* GRUB's commands that bear on what boots, apart from those that run other statements. */
#pragma once

#include "boot/grub_state.h"

/* Runs the call if it is one of them; any other command sets nothing that we need. */
int grub_run_command(Grub *grub, Call *call, Error *error);

/* Makes the variables of a grubenv known as empty, which they are until a script loads it. */
void grub_declare_environment(Grub *grub, const char *path);
